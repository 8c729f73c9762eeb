//! Which attributes may stand where, on which types, and together.

use super::{Checked, require};
use crate::Attr::{self, *};
use crate::{AttrList, AttrPlace, AttrSet, AttrSetId, Attribute, Module, Type};

pub(super) const fn set(kinds: &[Attr]) -> u128 {
    let (mut bits, mut index) = (0, 0);
    while index < kinds.len() {
        bits |= 1 << kinds[index] as u8;
        index += 1;
    }
    bits
}

const ON_RESULTS: u128 = set(&[
    Alignment,
    AlignStack,
    Dereferenceable,
    DereferenceableOrNull,
    InReg,
    NoAlias,
    NoExt,
    NoFPClass,
    NonNull,
    NoUndef,
    Range,
    SignExt,
    ZeroExt,
]);
const IN_MEMORY: u128 = set(&[ByVal, ByRef, InAlloca, Preallocated, StructRet]);
const POINTER_PARAMS: u128 = IN_MEMORY
    | set(&[
        AllocPtr,
        Captures,
        DeadOnReturn,
        DeadOnUnwind,
        ElementType,
        Initializes,
        Nest,
        ReadNone,
        ReadOnly,
        SwiftError,
        Writable,
        WriteOnly,
    ]);
const ON_PARAMS: u128 =
    ON_RESULTS | POINTER_PARAMS | set(&[AllocAlign, ImmArg, NoFree, Returned, SwiftAsync, SwiftSelf]);
const ON_FUNCTIONS: u128 = !ON_PARAMS | set(&[AlignStack, NoFree, Preallocated]);
const NEED_POINTER: u128 = POINTER_PARAMS | set(&[Dereferenceable, DereferenceableOrNull, NoAlias, NonNull]);
const NEED_INTEGER: u128 = set(&[AllocAlign, SignExt, ZeroExt]);
/// At most one parameter may have each of these.
const UNIQUE: u128 = set(&[Nest, Returned, StructRet, SwiftAsync, SwiftError, SwiftSelf]);
/// Those with rules beyond the type that they stand on. Most sets have none of them.
const INTRICATE: u128 =
    IN_MEMORY | set(&[ImmArg, Initializes, InReg, Nest, NoFPClass, Range, ReadNone, ReadOnly, SignExt]);

/// Checks the attributes of a function, or of a call whose arguments have the types `params`, `fixed` of them declared.
pub(super) fn check_list(module: &Module, list: &AttrList, result: Type, params: &[Type], fixed: usize) -> Checked {
    require(list.params.len() <= params.len(), "an attribute stands past the last parameter")?;
    if list.function != AttrSetId::EMPTY {
        check_function(module.attr_set(list.function), params)?;
    }
    if list.result != AttrSetId::EMPTY {
        let attributes = module.attr_set(list.result);
        require(attributes.kinds() & !ON_RESULTS == 0, "an attribute does not apply to results")?;
        require(!result.is_void() || !attributes.has(NoUndef), "`noundef` does not apply to `void`")?;
        check_value(module, attributes, result)?;
    }
    let may_write = module.attr_set(list.function).int(Memory).is_none_or(|memory| memory & 2 != 0);
    let mut seen = 0;
    for (index, (&id, &ty)) in list.params.iter().zip(params).enumerate() {
        let attributes = module.attr_set(id);
        let kinds = attributes.kinds();
        require(kinds & !ON_PARAMS == 0, "an attribute does not apply to parameters")?;
        check_value(module, attributes, ty)?;
        if kinds & const { UNIQUE | set(&[InAlloca, Writable]) } != 0 {
            require(
                may_write || !attributes.has(Writable),
                "`writable` needs a function that may write through its arguments",
            )?;
            require(seen & kinds & UNIQUE == 0, "two parameters have an attribute that only one may have")?;
            seen |= kinds;
            require(
                !attributes.has(StructRet) || index < 2 || index >= fixed,
                "`sret` must be on one of the first two parameters",
            )?;
            require(
                !attributes.has(InAlloca) || index + 1 == params.len(),
                "`inalloca` must be on the last parameter",
            )?;
            let fits = ty == result || ty.is_vector() && result.is_vector();
            require(!attributes.has(Returned) || fits, "a `returned` parameter must have the result's type")?;
        }
    }
    Ok(())
}

#[inline]
fn check_value(module: &Module, attributes: &AttrSet, ty: Type) -> Checked {
    let excluded = match ty {
        _ if ty.is_ptr() => NEED_INTEGER,
        _ if ty.is_int() => const { NEED_POINTER | set(&[Alignment]) },
        _ if ty.scalar().is_ptr() => NEED_POINTER | NEED_INTEGER,
        _ => const { NEED_POINTER | NEED_INTEGER | set(&[Alignment]) },
    };
    require(attributes.kinds() & excluded == 0, "an attribute does not apply to the type that it stands on")?;
    if attributes.kinds() & INTRICATE == 0 { Ok(()) } else { check_intricate_value(module, attributes, ty) }
}

fn check_intricate_value(module: &Module, attributes: &AttrSet, ty: Type) -> Checked {
    const EXCLUSIVE: [u128; 7] = [
        set(&[ByVal, ByRef, InAlloca, Preallocated, Nest, StructRet]),
        set(&[ByVal, ByRef, InAlloca, Preallocated, Nest, InReg]),
        set(&[ReadNone, ReadOnly, WriteOnly]),
        set(&[ReadNone, ReadOnly, Writable]),
        set(&[InAlloca, ReadOnly]),
        set(&[StructRet, Returned]),
        set(&[SignExt, ZeroExt]),
    ];
    let kinds = attributes.kinds();
    require(EXCLUSIVE.iter().all(|group| (kinds & group).count_ones() <= 1), "two attributes exclude each other")?;
    require(!attributes.has(ImmArg) || kinds & !set(&[ImmArg, Range]) == 0, "`immarg` excludes other attributes")?;
    attributes.all().iter().try_for_each(|attribute| match *attribute {
        Attribute::Type(ElementType, _) => Ok(()),
        Attribute::Type(kind, pointee) => {
            let facts = module.type_facts(pointee);
            require(facts.sized && facts.may_be_local, "the type in an attribute must have a size")?;
            require(kind == StructRet || module.alloc_size(pointee) < 1 << 32, "an argument in memory is too large")
        }
        Attribute::Range(low, high) => {
            require(module.type_of(low) == ty.scalar(), "`range` must have the type that it stands on")?;
            require(low != high || module.is_zero(low) || module.is_all_ones(low), "`range` has equal bounds")
        }
        Attribute::Ranges(ref ranges) => {
            let ascending = ranges.iter().flat_map(|&(low, high)| [low, high]).is_sorted_by(|a, b| a < b);
            require(!ranges.is_empty() && ascending, "`initializes` needs ascending ranges that do not touch")
        }
        Attribute::Int(NoFPClass, classes) => {
            let fits = super::typing::is_float_result(module, ty) && (1..1 << 10).contains(&classes);
            require(fits, "`nofpclass` needs a floating-point type and some of the ten classes")
        }
        _ => Ok(()),
    })
}

fn check_function(attributes: &AttrSet, params: &[Type]) -> Checked {
    require(attributes.kinds() & !ON_FUNCTIONS == 0, "an attribute does not apply to functions")?;
    let both = |first, second| attributes.has(first) && attributes.has(second);
    require(!both(NoInline, AlwaysInline), "`noinline` and `alwaysinline` exclude each other")?;
    let clashes =
        both(OptDebug, OptSize) || both(OptDebug, MinSize) || both(SanitizeRealtime, SanitizeRealtimeBlocking);
    require(!clashes, "two attributes exclude each other")?;
    if attributes.has(OptNone) {
        require(attributes.has(NoInline), "`optnone` needs `noinline`")?;
        require(attributes.kinds() & set(&[OptSize, MinSize, OptDebug]) == 0, "`optnone` excludes other levels")?;
    }
    if let Some(indices) = attributes.int(AllocSize) {
        let is_int = |index: u64| params.get(index as usize).is_some_and(|ty| ty.is_int());
        let (size, count) = (indices >> 32, indices & u64::from(u32::MAX));
        require(
            is_int(size) && (count == u32::MAX.into() || count != size && is_int(count)),
            "`allocsize` must name different integer parameters",
        )?;
    }
    if let Some(kind) = attributes.int(AllocKind) {
        let (action, modifiers) = (kind & 7, kind >> 3);
        let fits = action.is_power_of_two() && modifiers & 3 != 3 && (action != 4 || modifiers == 0);
        require(fits, "`allockind` needs one of alloc, realloc and free, with modifiers that fit it")?;
    }
    if let Some(range) = attributes.int(VScaleRange) {
        let (low, high) = ((range >> 32) as u32, range as u32);
        let fits = low.is_power_of_two() && (high == 0 || high.is_power_of_two() && high >= low);
        require(fits, "`vscale_range` needs ascending powers of two")?;
    }
    Ok(())
}

/// Whether two lists pass the parameter at `index` in the same way.
pub(super) fn same_passing(module: &Module, first: &AttrList, second: &AttrList, index: usize) -> bool {
    let [first, second] = [first, second].map(|list| module.attr_set(list.get(AttrPlace::Param(index))));
    let kinds = [ByVal, ByRef, InAlloca, InReg, Preallocated, StructRet, SwiftAsync, SwiftError, SwiftSelf, AlignStack];
    kinds.into_iter().all(|kind| first.get(kind) == second.get(kind))
}
