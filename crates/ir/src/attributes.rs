//! Attributes of functions, results and parameters, interned as sets and as lists of sets.

use crate::{Align, Module, Str, Type, Value};
use terrace_support::id;

/// What an attribute carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttrShape {
    Flag,
    Int,
    Type,
    Range,
    Ranges,
}

macro_rules! attributes {
    ($($name:ident $keyword:literal $code:literal $shape:ident;)*) => {
        crate::opcode::keywords!(Attr { $($name $keyword),* });

        impl Attr {
            /// The attribute's number in bitcode.
            pub const fn code(self) -> u8 {
                (const { &[$($code,)*] })[self as usize]
            }

            pub const fn shape(self) -> AttrShape {
                (const { &[$(AttrShape::$shape,)*] })[self as usize]
            }
        }
    };
}

attributes! {
    Alignment "align" 1 Int;
    AlwaysInline "alwaysinline" 2 Flag;
    ByVal "byval" 3 Type;
    InlineHint "inlinehint" 4 Flag;
    InReg "inreg" 5 Flag;
    MinSize "minsize" 6 Flag;
    Naked "naked" 7 Flag;
    Nest "nest" 8 Flag;
    NoAlias "noalias" 9 Flag;
    NoBuiltin "nobuiltin" 10 Flag;
    NoDuplicate "noduplicate" 12 Flag;
    NoImplicitFloat "noimplicitfloat" 13 Flag;
    NoInline "noinline" 14 Flag;
    NonLazyBind "nonlazybind" 15 Flag;
    NoRedZone "noredzone" 16 Flag;
    NoReturn "noreturn" 17 Flag;
    NoUnwind "nounwind" 18 Flag;
    OptSize "optsize" 19 Flag;
    ReadNone "readnone" 20 Flag;
    ReadOnly "readonly" 21 Flag;
    Returned "returned" 22 Flag;
    ReturnsTwice "returns_twice" 23 Flag;
    SignExt "signext" 24 Flag;
    AlignStack "alignstack" 25 Int;
    Ssp "ssp" 26 Flag;
    SspReq "sspreq" 27 Flag;
    SspStrong "sspstrong" 28 Flag;
    StructRet "sret" 29 Type;
    SanitizeAddress "sanitize_address" 30 Flag;
    SanitizeThread "sanitize_thread" 31 Flag;
    SanitizeMemory "sanitize_memory" 32 Flag;
    UwTable "uwtable" 33 Int;
    ZeroExt "zeroext" 34 Flag;
    Builtin "builtin" 35 Flag;
    Cold "cold" 36 Flag;
    OptNone "optnone" 37 Flag;
    InAlloca "inalloca" 38 Type;
    NonNull "nonnull" 39 Flag;
    JumpTable "jumptable" 40 Flag;
    Dereferenceable "dereferenceable" 41 Int;
    DereferenceableOrNull "dereferenceable_or_null" 42 Int;
    Convergent "convergent" 43 Flag;
    SafeStack "safestack" 44 Flag;
    SwiftSelf "swiftself" 46 Flag;
    SwiftError "swifterror" 47 Flag;
    NoRecurse "norecurse" 48 Flag;
    AllocSize "allocsize" 51 Int;
    WriteOnly "writeonly" 52 Flag;
    Speculatable "speculatable" 53 Flag;
    StrictFP "strictfp" 54 Flag;
    SanitizeHwAddress "sanitize_hwaddress" 55 Flag;
    NoCfCheck "nocf_check" 56 Flag;
    OptForFuzzing "optforfuzzing" 57 Flag;
    ShadowCallStack "shadowcallstack" 58 Flag;
    SpeculativeLoadHardening "speculative_load_hardening" 59 Flag;
    ImmArg "immarg" 60 Flag;
    WillReturn "willreturn" 61 Flag;
    NoFree "nofree" 62 Flag;
    NoSync "nosync" 63 Flag;
    SanitizeMemTag "sanitize_memtag" 64 Flag;
    Preallocated "preallocated" 65 Type;
    NoMerge "nomerge" 66 Flag;
    NullPointerIsValid "null_pointer_is_valid" 67 Flag;
    NoUndef "noundef" 68 Flag;
    ByRef "byref" 69 Type;
    MustProgress "mustprogress" 70 Flag;
    NoCallback "nocallback" 71 Flag;
    Hot "hot" 72 Flag;
    NoProfile "noprofile" 73 Flag;
    VScaleRange "vscale_range" 74 Int;
    SwiftAsync "swiftasync" 75 Flag;
    NoSanitizeCoverage "nosanitize_coverage" 76 Flag;
    ElementType "elementtype" 77 Type;
    DisableSanitizerInstrumentation "disable_sanitizer_instrumentation" 78 Flag;
    NoSanitizeBounds "nosanitize_bounds" 79 Flag;
    AllocAlign "allocalign" 80 Flag;
    AllocPtr "allocptr" 81 Flag;
    AllocKind "allockind" 82 Int;
    PresplitCoroutine "presplitcoroutine" 83 Flag;
    FnRetThunkExtern "fn_ret_thunk_extern" 84 Flag;
    SkipProfile "skipprofile" 85 Flag;
    Memory "memory" 86 Int;
    NoFPClass "nofpclass" 87 Int;
    OptDebug "optdebug" 88 Flag;
    Writable "writable" 89 Flag;
    CoroOnlyDestroyWhenComplete "coro_only_destroy_when_complete" 90 Flag;
    DeadOnUnwind "dead_on_unwind" 91 Flag;
    Range "range" 92 Range;
    SanitizeNumericalStability "sanitize_numerical_stability" 93 Flag;
    Initializes "initializes" 94 Ranges;
    HybridPatchable "hybrid_patchable" 95 Flag;
    SanitizeRealtime "sanitize_realtime" 96 Flag;
    SanitizeRealtimeBlocking "sanitize_realtime_blocking" 97 Flag;
    CoroElideSafe "coro_elide_safe" 98 Flag;
    NoExt "noext" 99 Flag;
    NoDivergenceSource "nodivergencesource" 100 Flag;
    SanitizeType "sanitize_type" 101 Flag;
    Captures "captures" 102 Int;
    DeadOnReturn "dead_on_return" 103 Flag;
    SanitizeAllocToken "sanitize_alloc_token" 104 Flag;
    NoCreateUndefOrPoison "nocreateundeforpoison" 105 Flag;
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attribute {
    Flag(Attr),
    /// The number is encoded as in bitcode, without a version; alignments are in bytes.
    Int(Attr, u64),
    Type(Attr, Type),
    /// `range`: two integer constants, the lowest value and one past the highest.
    Range(Value, Value),
    /// `initializes`: ranges of byte offsets.
    Ranges(Box<[(i64, i64)]>),
    /// A key and a value, which may be empty.
    Text(Str, Str),
}

impl Attribute {
    pub fn kind(&self) -> Option<Attr> {
        match *self {
            Self::Flag(kind) | Self::Int(kind, _) | Self::Type(kind, _) => Some(kind),
            Self::Range(..) => Some(Attr::Range),
            Self::Ranges(_) => Some(Attr::Initializes),
            Self::Text(..) => None,
        }
    }
}

id!(pub AttrSetId, "set");
id!(pub AttrListId, "list");

impl AttrSetId {
    pub const EMPTY: Self = Self(0);
}

impl AttrListId {
    pub const EMPTY: Self = Self(0);
}

/// The attributes of one function, result or parameter.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct AttrSet {
    present: u128,
    /// Sorted by kind, and then text attributes by key.
    attributes: Box<[Attribute]>,
}

impl AttrSet {
    #[inline]
    pub fn has(&self, kind: Attr) -> bool {
        self.present >> kind as u8 & 1 != 0
    }

    #[inline]
    pub fn get(&self, kind: Attr) -> Option<&Attribute> {
        self.has(kind).then(|| &self.attributes[(self.present & ((1 << kind as u8) - 1)).count_ones() as usize])
    }

    #[inline]
    pub fn int(&self, kind: Attr) -> Option<u64> {
        if let &Attribute::Int(_, value) = self.get(kind)? { Some(value) } else { None }
    }

    #[inline]
    pub fn ty(&self, kind: Attr) -> Option<Type> {
        if let &Attribute::Type(_, ty) = self.get(kind)? { Some(ty) } else { None }
    }

    /// Whether `captures` says that memory is not reached through this pointer once the call is over. Its address, as
    /// a number, may be kept.
    pub fn keeps_no_provenance(&self) -> bool {
        const PROVENANCE: u64 = 0xCC;
        self.int(Attr::Captures).is_some_and(|kept| kept & PROVENANCE == 0)
    }

    pub fn align(&self) -> Option<Align> {
        self.int(Attr::Alignment).map(Align::of)
    }

    /// The value of the text attribute `key`.
    pub fn text<'a>(&self, module: &'a Module, key: &str) -> Option<&'a [u8]> {
        self.attributes[self.present.count_ones() as usize..].iter().find_map(|attribute| match *attribute {
            Attribute::Text(name, value) if module.str(name) == key.as_bytes() => Some(module.str(value)),
            _ => None,
        })
    }

    /// The entries of `target-features`, each with its sign, as in `+avx2`. A later one overrides an earlier one.
    pub fn features<'a>(&self, module: &'a Module) -> impl DoubleEndedIterator<Item = &'a [u8]> + use<'a> {
        self.text(module, "target-features").unwrap_or_default().split(|&byte| byte == b',')
    }

    /// A bit for each [`Attr`] in the set.
    #[inline]
    pub(crate) fn kinds(&self) -> u128 {
        self.present
    }

    pub fn all(&self) -> &[Attribute] {
        &self.attributes
    }
}

/// The attributes of a function or a call.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AttrList {
    pub function: AttrSetId,
    pub result: AttrSetId,
    /// Without trailing empty sets.
    pub params: Vec<AttrSetId>,
}

impl Default for AttrList {
    fn default() -> Self {
        Self { function: AttrSetId::EMPTY, result: AttrSetId::EMPTY, params: Vec::new() }
    }
}

/// The place of a set in a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttrPlace {
    Function,
    Result,
    Param(usize),
}

impl AttrList {
    #[inline]
    pub fn get(&self, place: AttrPlace) -> AttrSetId {
        match place {
            AttrPlace::Function => self.function,
            AttrPlace::Result => self.result,
            AttrPlace::Param(index) => self.params.get(index).map_or(AttrSetId::EMPTY, |&set| set),
        }
    }

    pub fn set(&mut self, place: AttrPlace, set: AttrSetId) {
        match place {
            AttrPlace::Function => self.function = set,
            AttrPlace::Result => self.result = set,
            AttrPlace::Param(index) => {
                self.params.resize(self.params.len().max(index + 1), AttrSetId::EMPTY);
                self.params[index] = set;
            }
        }
    }
}

impl Module {
    /// Of two attributes with the same kind or key, the later one stays.
    pub fn make_attr_set(&self, mut attributes: Vec<Attribute>) -> AttrSetId {
        let key = |attribute: &Attribute| match *attribute {
            Attribute::Text(key, _) => (u8::MAX, self.str(key)),
            _ => (attribute.kind().map_or(u8::MAX, |kind| kind as u8), &[][..]),
        };
        attributes.reverse();
        attributes.sort_by_key(key);
        attributes.dedup_by_key(|attribute| key(attribute));
        let present = attributes.iter().filter_map(Attribute::kind).fold(0, |bits, kind| bits | 1 << kind as u8);
        let flushes = |attribute: &Attribute| {
            matches!(*attribute, Attribute::Text(key, mode)
                if self.str(key).starts_with(b"denormal-fp-math") && !matches!(self.str(mode), b"ieee" | b"ieee,ieee"))
        };
        if attributes.iter().any(flushes) {
            self.may_flush_denormals.store(true, std::sync::atomic::Ordering::Relaxed);
        }
        self.attr_sets.intern(AttrSet { present, attributes: attributes.into() })
    }

    pub fn make_attr_list(&self, mut list: AttrList) -> AttrListId {
        while list.params.pop_if(|set| *set == AttrSetId::EMPTY).is_some() {}
        self.attr_lists.intern(list)
    }

    #[inline]
    pub fn attr_set(&self, id: AttrSetId) -> &AttrSet {
        &self.attr_sets[id]
    }

    /// Every set that a global or a call has had.
    pub fn attr_sets(&self) -> impl Iterator<Item = &AttrSet> {
        (0..self.attr_sets.count() as u32).map(|id| self.attr_set(AttrSetId(id)))
    }

    #[inline]
    pub fn attr_list(&self, id: AttrListId) -> &AttrList {
        &self.attr_lists[id]
    }

    #[inline]
    pub fn attrs(&self, list: AttrListId, place: AttrPlace) -> &AttrSet {
        self.attr_set(self.attr_list(list).get(place))
    }

    /// The list that `list` becomes when `edit` changes one of its sets.
    pub fn edit_attrs(&self, list: AttrListId, place: AttrPlace, edit: impl FnOnce(&mut Vec<Attribute>)) -> AttrListId {
        let mut attributes = self.attrs(list, place).all().to_vec();
        edit(&mut attributes);
        let mut list = self.attr_list(list).clone();
        list.set(place, self.make_attr_set(attributes));
        self.make_attr_list(list)
    }
}
