//! What an instruction may do besides giving its result. Passes ask here, and never list opcodes themselves.

use crate::{Attr, AttrPlace, Flags, Function, Inst, IntrinsicKind, Module, Opcode, Ordering};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Effects: u8 {
        const READ = 1;
        const WRITE = 1 << 1;
        /// Gives a new object each time that it runs.
        const ALLOCATE = 1 << 2;
        /// Has undefined behavior for some operands, so it must not run where it would not have.
        const UNDEFINED = 1 << 3;
        const UNWIND = 1 << 4;
        /// May never pass control to the next instruction.
        const DIVERGE = 1 << 5;
        /// Must stay, in its place, for a reason other than memory: a terminator, a pad, a hint or a convergent call.
        const PINNED = 1 << 6;
    }
}

impl Effects {
    /// Whether an instruction with these effects may be deleted when its result is unused.
    #[inline]
    pub fn is_removable(self) -> bool {
        !self.intersects(Self::WRITE | Self::UNWIND | Self::DIVERGE | Self::PINNED)
    }
}

/// What the attributes of a call and of its callee say.
#[derive(Clone, Copy, Debug)]
pub struct CallTraits {
    pub effects: Effects,
    /// The bits of the `memory` attribute.
    pub memory: u16,
    pub never_returns: bool,
    pub is_cold: bool,
    pub returns_new_object: bool,
    /// The callee reads no argument memory, but the call does, for a `byval` argument.
    pub copies_argument: bool,
}

/// A module's serial number, a call's description and its callee, with their traits.
type KnownCall = Option<((u64, u32, crate::Value), CallTraits)>;

thread_local! {
    static KNOWN_CALLS: [std::cell::Cell<KnownCall>; 256] = const { [const { std::cell::Cell::new(None) }; 256] };
}

impl Function {
    /// Whether `inst` is still in the function, though nothing uses it and it has no effect that must stay.
    #[inline]
    pub fn is_dead(&self, module: &Module, inst: Inst) -> bool {
        self.use_count(inst) == 0
            && self.has_inst(inst)
            && self.opcode(inst) != Opcode::Arg
            && self.effects(module, inst).is_removable()
    }

    /// A phi has no effects, though it cannot move.
    #[inline]
    pub fn effects(&self, module: &Module, inst: Inst) -> Effects {
        match self.opcode(inst) {
            Opcode::PtrAdd | Opcode::ICmp | Opcode::Phi | Opcode::Add => Effects::empty(),
            Opcode::Br | Opcode::CondBr => Effects::PINNED,
            _ => self.other_effects(module, inst),
        }
    }

    fn other_effects(&self, module: &Module, inst: Inst) -> Effects {
        let op = self.op(inst);
        let access = Effects::READ | Effects::WRITE | Effects::UNDEFINED;
        let is_ordered = || op.flags.contains(Flags::VOLATILE) || op.atomicity().ordering > Ordering::Unordered;
        match op.opcode {
            Opcode::UDiv | Opcode::URem | Opcode::SDiv | Opcode::SRem => {
                let is_signed = matches!(op.opcode, Opcode::SDiv | Opcode::SRem);
                match module.as_i64(module.splat_lane(self.operand(inst, 1))) {
                    Some(divisor) if divisor != 0 && !(is_signed && divisor == -1) => Effects::empty(),
                    _ => Effects::UNDEFINED,
                }
            }
            Opcode::Alloca => Effects::ALLOCATE,
            Opcode::Load if !is_ordered() => Effects::READ | Effects::UNDEFINED,
            Opcode::Store if !is_ordered() => Effects::WRITE | Effects::UNDEFINED,
            Opcode::Load | Opcode::Store | Opcode::Fence | Opcode::CmpXchg | Opcode::AtomicRmw | Opcode::VaArg => {
                access
            }
            Opcode::Low if op.flags.contains(Flags::VOLATILE) => access,
            Opcode::Call => self.call_traits(module, inst).effects,
            Opcode::Invoke | Opcode::CallBr => self.call_traits(module, inst).effects | Effects::PINNED,
            Opcode::Intrinsic => match op.intrinsic().map_or(IntrinsicKind::Opaque, |intrinsic| intrinsic.kind()) {
                IntrinsicKind::Pure => Effects::empty(),
                IntrinsicKind::Hint => Effects::PINNED,
                IntrinsicKind::ReadArguments => Effects::READ | Effects::UNDEFINED,
                IntrinsicKind::Fill | IntrinsicKind::WriteArguments => Effects::WRITE | Effects::UNDEFINED,
                IntrinsicKind::Marker | IntrinsicKind::Copy => access,
                IntrinsicKind::Opaque => access | Effects::DIVERGE,
            },
            Opcode::Resume | Opcode::CleanupRet | Opcode::CatchSwitch => Effects::UNWIND | Effects::PINNED,
            Opcode::CatchPad | Opcode::CatchRet => access | Effects::PINNED,
            opcode if opcode.is_terminator() || opcode.is_pad() => Effects::PINNED,
            _ => Effects::empty(),
        }
    }

    /// Passes ask this of each call many times, so each thread remembers its latest answers.
    #[inline]
    pub fn call_traits(&self, module: &Module, call: Inst) -> CallTraits {
        let callee = Some(self.operand(call, 0)).filter(|callee| callee.is_constant()).unwrap_or_default();
        let key = (module.serial, self.op(call).extra, callee);
        let index = (key.1.wrapping_mul(0x9E37_79B9) ^ callee.to_bits().wrapping_mul(0x85EB_CA6B)) as usize >> 24;
        KNOWN_CALLS.with(|known| match known[index].get() {
            Some((other, traits)) if other == key => traits,
            _ => {
                let traits = self.find_call_traits(module, call);
                known[index].set(Some((key, traits)));
                traits
            }
        })
    }

    fn find_call_traits(&self, module: &Module, call: Inst) -> CallTraits {
        let sets = self.call_attr_sets(module, call, AttrPlace::Function);
        let lacks = |attr| !sets.iter().any(|set| set.has(attr));
        let asm = module.as_inline_asm(self.operand(call, 0));
        // `memory` has two bits for each kind of location: read, then write.
        let memory = sets.iter().filter_map(|set| set.int(Attr::Memory)).fold(u64::MAX, |all, each| all & each);
        let mut effects = Effects::empty();
        effects.set(Effects::READ, memory & 0x5555 != 0);
        effects.set(Effects::WRITE, memory & 0xAAAA != 0 || asm.is_some_and(|asm| asm.side_effects));
        effects.set(Effects::UNDEFINED, lacks(Attr::Speculatable));
        // What it does depends on which of a GPU's lanes come to it together.
        effects.set(Effects::PINNED, !lacks(Attr::Convergent));
        effects.set(Effects::UNWIND, lacks(Attr::NoUnwind) && asm.is_none_or(|asm| asm.may_unwind));
        effects.set(Effects::DIVERGE, lacks(Attr::WillReturn) && asm.is_none_or(|asm| asm.side_effects));
        let by_value = |index| self.call_has_attr(module, call, AttrPlace::Param(index), Attr::ByVal);
        CallTraits {
            effects,
            memory: if asm.is_some_and(|asm| asm.side_effects) { u16::MAX } else { memory as u16 },
            never_returns: !lacks(Attr::NoReturn),
            is_cold: !lacks(Attr::Cold),
            returns_new_object: self.call_has_attr(module, call, AttrPlace::Result, Attr::NoAlias),
            copies_argument: memory & 1 == 0 && (0..self.operand_count(call)).any(by_value),
        }
    }
}
