//! Functions, variables, aliases and ifuncs, as the module and the linker see them.

use crate::opcode::keywords;
use crate::{Align, Attachments, AttrListId, CallConv, Module, Str, Type, Value};
use terrace_support::id;

keywords!(Linkage {
    External "external", Private "private", Internal "internal", AvailableExternally "available_externally",
    LinkOnceAny "linkonce", LinkOnceOdr "linkonce_odr", WeakAny "weak", WeakOdr "weak_odr", Common "common",
    Appending "appending", ExternWeak "extern_weak",
});
keywords!(Visibility { Default "default", Hidden "hidden", Protected "protected" });
keywords!(DllStorage { Default "", Import "dllimport", Export "dllexport" });
keywords!(UnnamedAddr { None "", Global "unnamed_addr", Local "local_unnamed_addr" });
keywords!(TlsModel { GeneralDynamic "", LocalDynamic "localdynamic", InitialExec "initialexec", LocalExec "localexec" });
keywords!(ComdatSelection {
    Any "any", ExactMatch "exactmatch", Largest "largest", NoDeduplicate "nodeduplicate", SameSize "samesize",
});
keywords!(CodeModel { Tiny "tiny", Small "small", Kernel "kernel", Medium "medium", Large "large" });
keywords!(SanitizerMark {
    NoAddress "no_sanitize_address", NoHwAddress "no_sanitize_hwaddress", MemTag "sanitize_memtag",
    DynamicInit "sanitize_address_dyninit",
});

impl Linkage {
    pub fn is_local(self) -> bool {
        matches!(self, Self::Private | Self::Internal)
    }

    /// Whether a definition may be dropped when nothing in the module refers to it.
    pub fn is_discardable(self) -> bool {
        self.is_local() || matches!(self, Self::LinkOnceAny | Self::LinkOnceOdr | Self::AvailableExternally)
    }

    /// Whether the linker may choose a definition that does something else.
    pub fn is_interposable(self) -> bool {
        matches!(self, Self::LinkOnceAny | Self::WeakAny | Self::Common | Self::ExternWeak)
    }

    /// Whether the code that runs is this very definition, and not an equivalent that was optimized differently.
    pub fn is_exact(self) -> bool {
        self.is_local() || self == Self::External
    }
}

id!(pub ComdatId, "$");

#[derive(Clone, Debug)]
pub struct Comdat {
    pub name: Str,
    pub selection: ComdatSelection,
}

#[derive(Clone, Debug)]
pub struct Global {
    /// Empty for a global that is only numbered.
    pub name: Str,
    pub kind: GlobalKind,
    /// The type of the variable or function, not of its address.
    pub value_type: Type,
    pub address_space: u32,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub dll_storage: DllStorage,
    pub unnamed_addr: UnnamedAddr,
    pub thread_local: Option<TlsModel>,
    pub dso_local: bool,
    pub align: Option<Align>,
    pub section: Option<Str>,
    pub partition: Option<Str>,
    pub comdat: Option<ComdatId>,
    /// A defined function has its own in [its body](crate::Function::own_attachments).
    pub attachments: Attachments,
    /// A function's attributes; a variable's are in the function's place.
    pub attrs: AttrListId,
    /// Nothing refers to it any more, and it is left out of every output.
    pub removed: bool,
}

#[derive(Clone, Debug)]
pub enum GlobalKind {
    Function(FunctionInfo),
    Variable(Variable),
    Alias(Value),
    /// Holds the resolver.
    IFunc(Value),
}

#[derive(Clone, Debug, Default)]
pub struct FunctionInfo {
    /// Whether there is a body, which [`Module::take_body`](crate::Module::take_body) gives.
    pub defined: bool,
    pub call_conv: CallConv,
    pub personality: Option<Value>,
    pub prefix: Option<Value>,
    pub prologue: Option<Value>,
    pub gc: Option<Str>,
}

#[derive(Clone, Debug, Default)]
pub struct Variable {
    pub initializer: Option<Value>,
    pub constant: bool,
    pub externally_initialized: bool,
    pub code_model: Option<CodeModel>,
    /// A bit for each [`SanitizerMark`].
    pub sanitizer_marks: u8,
}

impl Global {
    /// An external global with every other property at its default.
    pub fn new(name: Str, value_type: Type, kind: GlobalKind) -> Self {
        Self {
            name,
            kind,
            value_type,
            address_space: 0,
            linkage: Linkage::External,
            visibility: Visibility::Default,
            dll_storage: DllStorage::Default,
            unnamed_addr: UnnamedAddr::None,
            thread_local: None,
            dso_local: false,
            align: None,
            section: None,
            partition: None,
            comdat: None,
            attachments: Attachments::NONE,
            attrs: AttrListId::EMPTY,
            removed: false,
        }
    }

    /// An external function whose body is yet to be set.
    pub fn definition(name: Str, function_type: Type) -> Self {
        Self::new(name, function_type, GlobalKind::Function(FunctionInfo { defined: true, ..FunctionInfo::default() }))
    }

    /// An external variable that another module defines.
    pub fn declared_variable(name: Str, ty: Type) -> Self {
        Self::new(name, ty, GlobalKind::Variable(Variable::default()))
    }

    /// The constants that it is made of: an initializer, a target, or a personality, a prefix and a prologue.
    pub fn operands(&self) -> [Option<Value>; 3] {
        match &self.kind {
            GlobalKind::Function(info) => [info.personality, info.prefix, info.prologue],
            GlobalKind::Variable(variable) => [variable.initializer, None, None],
            GlobalKind::Alias(target) | GlobalKind::IFunc(target) => [Some(*target), None, None],
        }
    }

    #[inline]
    pub fn as_function(&self) -> Option<&FunctionInfo> {
        if let GlobalKind::Function(function) = &self.kind { Some(function) } else { None }
    }

    #[inline]
    pub fn as_variable(&self) -> Option<&Variable> {
        if let GlobalKind::Variable(variable) = &self.kind { Some(variable) } else { None }
    }

    pub fn is_declaration(&self) -> bool {
        match &self.kind {
            GlobalKind::Function(function) => !function.defined,
            GlobalKind::Variable(variable) => variable.initializer.is_none(),
            GlobalKind::Alias(_) | GlobalKind::IFunc(_) => false,
        }
    }

    /// Whether the symbol is sure to be defined in the same executable or shared library.
    pub fn is_dso_local(&self) -> bool {
        self.dso_local
            || self.linkage.is_local()
            || self.visibility != Visibility::Default && self.linkage != Linkage::ExternWeak
    }
}

impl Module {
    /// Whether the linker or the loader may choose a definition that does something else.
    #[inline]
    pub fn is_interposable(&self, global: &Global) -> bool {
        global.linkage.is_interposable()
            || !global.is_dso_local() && self.numeric_flag("SemanticInterposition").is_some_and(|flag| flag != 0)
    }

    /// Whether the code that runs is this very definition.
    #[inline]
    pub fn is_exact(&self, global: &Global) -> bool {
        global.linkage.is_exact() && !self.is_interposable(global)
    }
}
