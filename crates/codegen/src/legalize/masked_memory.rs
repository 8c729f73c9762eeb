//! Masked loads and stores, gathers and scatters, and their expanding and compressing kin.

use super::*;

fn is_packed(intrinsic: Intrinsic) -> bool {
    matches!(intrinsic, Intrinsic::MaskedExpandLoad | Intrinsic::MaskedCompressStore)
}

impl Legalizer<'_> {
    pub(super) fn expand_masked_access(&mut self, inst: Inst, intrinsic: Intrinsic, op: Op) -> Action {
        let is_load = !op.ty.is_void();
        let operands @ [pointers, mask, values] = match self.operands(inst) {
            [values, pointers, mask] if !is_load => [pointers, mask, values],
            operands => operands,
        };
        let (ty, pointer_type, is_whole) =
            (self.b.type_of(values), self.b.type_of(pointers), self.module.is_all_ones(mask));
        let in_registers = self.mask_type_for(ty).is_some() && pointer_type.scalar() == Type::PTR;
        match () {
            _ if !in_registers => {}
            _ if is_whole && pointer_type.is_ptr() && is_load => {
                return Action::Replace(self.b.load(ty, pointers, Align::ONE));
            }
            _ if is_whole && pointer_type.is_ptr() => {
                self.b.store(values, pointers, Align::ONE);
                return Action::Delete;
            }
            // With no lane to leave out, single accesses are faster than a gather on most processors.
            _ if is_whole => {}
            _ => {
                let widest = if pointer_type.is_vector() { Type::PTR } else { ty.scalar() };
                let step = self.register_for(widest, ty.lanes()).lanes();
                if self.target.has_masked_access(self.module, intrinsic, self.register_for(ty.scalar(), step)) {
                    return self.access_by_registers(intrinsic, is_load, operands, step);
                }
            }
        }
        self.access_by_lanes(intrinsic, is_load, operands)
    }

    /// Takes `step` lanes at a time.
    fn access_by_registers(
        &mut self,
        intrinsic: Intrinsic,
        is_load: bool,
        [mut pointers, mask, values]: [Value; 3],
        step: u32,
    ) -> Action {
        let (module, ty) = (self.module, self.b.type_of(values));
        let (register, size) = (self.register_for(ty.scalar(), step), module.store_size(ty.scalar()));
        let mut loaded = Vec::new();
        for first in (0..ty.lanes()).step_by(step as usize) {
            let count = step.min(ty.lanes() - first);
            // The lanes past the end are `rest`, which for the mask is one that is off.
            let part = |b: &mut Builder, whole: Value, lanes: u32, rest: Option<u32>| match lanes == ty.lanes()
                && count == lanes
            {
                true => whole,
                false => b.shuffle(
                    whole,
                    module.zero(b.type_of(whole)),
                    (0..lanes).map(|lane| if lane < count { Some(first + lane) } else { rest }),
                ),
            };
            let bits = part(&mut self.b, mask, register.lanes(), Some(ty.lanes()));
            let own_mask = self.b.cast(Opcode::SExt, bits, register.with_scalar(Type::int(8 * size as u32)));
            let own_values = if module.is_undef_or_poison(values) {
                module.zero(register)
            } else {
                part(&mut self.b, values, register.lanes(), None)
            };
            let address =
                if self.b.type_of(pointers).is_vector() { part(&mut self.b, pointers, step, None) } else { pointers };
            let op = Low::MaskedAccess.op(if is_load { register } else { Type::VOID }, intrinsic as u32);
            let access = self.b.emit(
                op.with_flags(if is_load { Flags::empty() } else { Flags::VOLATILE }),
                &[address, own_mask, own_values],
            );
            loaded.extend((0..count).map(|lane| Some((access.into(), lane))));
            if self.b.type_of(pointers).is_ptr() && first + step < ty.lanes() {
                let mut taken = self.int(Type::I64, step.into());
                if is_packed(intrinsic) {
                    let signs = Low::SignBits.build(&mut self.b, Type::I64, 0, &[own_mask]);
                    taken = self.b.intrinsic(Intrinsic::Ctpop, Type::I64, &[signs]);
                }
                let bytes = self.b.binary_int(Opcode::Shl, taken, size.ilog2().into());
                pointers = self.b.ptr_add(Flags::empty(), pointers, bytes);
            }
        }
        if is_load { Action::Replace(self.collect_lanes(ty, &loaded)) } else { Action::Delete }
    }

    /// A lane that is off uses a stack slot in place of its memory, so that no branch is needed.
    fn access_by_lanes(&mut self, intrinsic: Intrinsic, is_load: bool, [pointers, mask, values]: [Value; 3]) -> Action {
        let ty = self.b.type_of(values);
        let size = self.module.alloc_size(ty.scalar());

        let spare = self.b.stack_slot(ty.scalar(), self.module.abi_align(ty.scalar()));
        let (mut next, mut loaded) = (pointers, Operands::new());
        for lane in 0..ty.lanes() {
            let (is_on, value) = (self.lane(mask, lane), self.lane(values, lane));
            let own = if self.b.type_of(pointers).is_vector() { self.lane(pointers, lane) } else { next };
            let address = self.b.select(is_on, own, spare);
            if is_load {
                let found = self.b.load(ty.scalar(), address, Align::ONE);
                loaded.push(self.b.select(is_on, found, value));
            } else {
                self.b.store(value, address, Align::ONE);
            }
            let after = self.b.ptr_add(Flags::empty(), own, self.int(Type::I64, size as i64));
            next = if is_packed(intrinsic) { self.b.select(is_on, after, own) } else { after };
        }
        if is_load { Action::Replace(self.build_vector(ty, &loaded)) } else { Action::Delete }
    }
}
