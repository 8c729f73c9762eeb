//! Which memory each pointer is in. An access through a generic pointer has to find that out as it runs.
//!
//! A pointer whose space is known is kept as an address in that space, and made generic only where it gets out.

use terrace_ir::*;
use terrace_support::{BitSet, IdVec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Generic,
    Global,
    /// Global memory that nothing writes while the kernel runs, and that may go through the texture cache.
    Unchanging,
    Shared,
    Constant,
    Local,
    /// A kernel's `byval` argument.
    Parameter,
}

impl Space {
    pub fn of_type(ty: Type) -> Option<Self> {
        Some(match ty.address_space() {
            0 => Self::Generic,
            1 => Self::Global,
            3 => Self::Shared,
            4 => Self::Constant,
            5 => Self::Local,
            _ => return None,
        })
    }

    /// Where a variable lies. One in the generic space is in global memory.
    pub fn of_global(global: &Global) -> Option<Self> {
        let space = Self::of_type(Type::ptr(global.address_space))?;
        Some(if space == Self::Generic && global.as_variable().is_some() { Self::Global } else { space })
    }

    pub fn suffix(self) -> &'static str {
        ["", ".global", ".global", ".shared", ".const", ".local", ".param"][self as usize]
    }

    fn join(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Global | Self::Unchanging, Self::Global | Self::Unchanging) => Self::Global,
            _ => Self::Generic,
        }
    }
}

/// `None` for a pointer that is undefined, and for any other value.
pub struct Spaces(IdVec<Inst, Option<Space>>);

/// Whether the memory at `root` is only read through it, and the pointer goes nowhere else.
fn is_only_loaded(function: &Function, users: &Users, root: Inst, may_merge: bool) -> bool {
    let (mut work, mut seen) = (vec![root], BitSet::default());
    while let Some(pointer) = work.pop() {
        for &user in users.of(pointer) {
            match function.opcode(user) {
                Opcode::Load if function.op(user).is_simple_access() => {}
                Opcode::ICmp if may_merge => {}
                Opcode::Phi | Opcode::Select if !may_merge => return false,
                Opcode::PtrAdd | Opcode::Phi | Opcode::Select => work.extend(seen.insert(user).then_some(user)),
                _ => return false,
            }
        }
    }
    true
}

impl Spaces {
    pub fn infer(module: &Module, function: &Function, order: &[Block], is_kernel: bool) -> Self {
        let (mut spaces, users) = (Self(IdVec::filled(None, function.inst_capacity())), Users::new(function));
        for arg in function.args().filter(|&arg| function.ty(arg).is_ptr()) {
            let attrs = function.attrs(module, AttrPlace::Param(arg.0 as usize));
            let is_read = |may_merge| is_kernel && is_only_loaded(function, &users, arg, may_merge);
            spaces.0[arg] = match Space::of_type(function.ty(arg)) {
                _ if attrs.has(Attr::ByVal) => Some(if is_read(false) { Space::Parameter } else { Space::Local }),
                Some(Space::Generic | Space::Global) if attrs.has(Attr::NoAlias) && is_read(true) => {
                    Some(Space::Unchanging)
                }
                // The host has no other memory to point to.
                Some(Space::Generic) if is_kernel => Some(Space::Global),
                stated => stated,
            };
        }
        let pointers: Vec<Inst> =
            order.iter().flat_map(|&block| function.insts(block)).filter(|&inst| function.ty(inst).is_ptr()).collect();
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &inst in &pointers {
                let stated = Space::of_type(function.ty(inst));
                let of = |operand: Value| {
                    (operand.as_block().is_none() && function.type_of(module, operand).is_ptr())
                        .then(|| spaces.known(module, operand))?
                };
                let found = match function.opcode(inst) {
                    _ if stated != Some(Space::Generic) => stated,
                    Opcode::Alloca => Some(Space::Local),
                    Opcode::PtrAdd | Opcode::AddrSpaceCast | Opcode::Freeze | Opcode::Phi | Opcode::Select => {
                        function.operands(inst).filter_map(of).reduce(Space::join)
                    }
                    _ => stated,
                };
                has_changed |= std::mem::replace(&mut spaces.0[inst], found) != found;
            }
        }
        spaces
    }

    fn known(&self, module: &Module, pointer: Value) -> Option<Space> {
        match pointer.kind() {
            ValueKind::Inst(inst) => self.0[inst],
            ValueKind::Global(id) => Space::of_global(module.global(id)),
            _ => Space::of_type(module.type_of(pointer)).filter(|_| !module.is_undef_or_poison(pointer)),
        }
    }

    pub fn of(&self, module: &Module, pointer: Value) -> Space {
        self.known(module, pointer).unwrap_or(Space::Generic)
    }
}
