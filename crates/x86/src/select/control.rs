//! Branches, jump tables, landing pads and the dynamic stack.

use super::address::memory_at;
use super::*;
use crate::instructions::{JumpTable, pseudo, variant};

impl Selector<'_, '_, '_> {
    pub(super) fn select_jump(&mut self, inst: Inst, op: Op) {
        match op.opcode {
            Opcode::CondBr if self.function.operand(inst, 1) != self.function.operand(inst, 2) => {
                let condition = self.condition(self.function.operand(inst, 0));
                self.emit_shared(opcodes::BRANCH, &[Operand::Imm(condition.0.into())]);
            }
            Opcode::Br | Opcode::CondBr => self.emit_shared(opcodes::JUMP, &[]),
            Opcode::Switch => self.select_jump_table(inst, op),
            Opcode::IndirectBr => {
                let mut operands = List::new();
                self.push_reg_or_memory(&mut operands, self.function.operand(inst, 0), 8);
                self.emit(M::JMP, &operands);
            }
            _ => self.emit(M::UD2, &[]),
        }
    }

    /// The entries are distances from the table, so that it needs no relocation when the program is loaded.
    fn select_jump_table(&mut self, switch: Inst, op: Op) {
        let (function, edges, label) = (self.function, self.edge_indices(), self.stream.new_label());
        let mut entries = vec![0; op.extra as usize];
        for (case, target) in function.pairs(switch) {
            entries[self.module.as_u64(case).unwrap_or(0) as usize] = edges[&target];
        }
        self.tables.jump_tables.push(JumpTable {
            label,
            block: self.selection.block_ids[function.block_of(switch)],
            entries,
        });
        let recipe = self.recipe(Constant::Address(label.into(), 0));
        let (index, table, target) =
            (self.reg(function.operand(switch, 0)), self.constant_reg(recipe, Type::PTR), self.fresh(Type::PTR));
        let entry = [
            Operand::def(target, 8),
            Operand::Memory { size: 4, scale: 4, segment: 0, offset: 0 },
            Operand::Reg { reg: table, role: Role::Base, size: 8 },
            Operand::Reg { reg: index, role: Role::Index, size: 8 },
        ];
        self.emit(M::MOVSXD, &entry);
        self.emit(M::ADD, &[Operand::tied(target, 8), Operand::read(table, 8)]);
        // The table is read-only, so its targets need no marks that any other jump could land on too.
        let untracked = if self.setup.protection.tracks_branches { variant::NO_TRACK } else { 0 };
        self.emit_with(M::JMP.0, Traits::empty(), untracked, &[Operand::read(target, 8)]);
    }

    /// A block's address must lead through the moves on the edge that jumps there.
    pub(super) fn find_addressed_blocks(&mut self) {
        let function = self.function;
        if function.addressed_blocks.is_empty() {
            return;
        }
        let mut edges = HashMap::default();
        for from in self
            .order
            .ids()
            .filter(|&from| function.opcode(function.terminator(self.order[from])) == Opcode::IndirectBr)
        {
            edges.extend(
                self.machine
                    .edges_from(from)
                    .zip(0..)
                    .map(|(edge, index)| (self.order[self.machine.edges[edge].to], (from, index))),
            );
        }
        self.tables.addressed =
            function.addressed_blocks.iter().map(|&(tag, block)| (tag, edges.get(&block).copied())).collect();
    }

    /// The personality routine leaves the exception in `rax`, and the selector in `rdx`.
    pub(super) fn select_landing_pad(&mut self, pad: Inst) {
        self.take_results(pad, &[RAX, RDX][..self.module.element_count(self.function.ty(pad)).clamp(1, 2) as usize]);
    }

    pub(super) fn read_frame_attributes(&mut self) {
        let (module, attrs) = (self.module, self.function.attrs(self.module, AttrPlace::Function));
        let has_calls = || self.function.all_insts().any(|inst| self.function.opcode(inst).has_callee());
        let has_pointer = match attrs.text(module, "frame-pointer") {
            Some(b"all" | b"reserved") => true,
            Some(b"non-leaf" | b"non-leaf-no-reserve") => has_calls(),
            _ => false,
        };
        // A caller that does not keep the stack aligned is made up for on entry.
        let alignment = attrs.int(Attr::AlignStack).or(attrs.text(module, "stackrealign").map(|_| 16));
        let canary = self.setup.canary.map_or(Slot::NONE, |alloca| self.objects[alloca]);
        let frame = &mut self.tables.frame;
        frame.is_naked = attrs.has(Attr::Naked);
        frame.has_pointer = (has_pointer || alignment.is_some()) && !frame.is_naked;
        frame.has_probes = attrs.text(module, "probe-stack").is_some();
        frame.outgoing_align = alignment.map_or(0, |alignment| alignment.max(32) as u32);
        frame.canary = canary;
    }

    pub(super) fn make_stack_dynamic(&mut self) {
        (self.tables.frame.is_dynamic, self.tables.frame.has_pointer) = (true, true);
    }

    pub(super) fn select_dynamic_alloca(&mut self, alloca: Inst) {
        let (result, size) = (self.result(alloca), self.function.operand(alloca, 0));
        self.make_stack_dynamic();
        self.move_into(result, size);
        self.emit_with(pseudo::ALLOCATE_STACK, Traits::NEEDS_FRAME, 0, &[Operand::tied(result, 8)]);
    }

    /// The frame pointer of the function `depth` calls up.
    pub(super) fn frame_address(&mut self, depth: u64) -> Reg {
        self.tables.frame.has_pointer = true;
        (0..depth).fold(RBP, |frame, _| {
            let outer = self.fresh(Type::PTR);
            self.emit_load(Type::PTR, outer, &memory_at(Place::Reg(frame), 0, 8));
            outer
        })
    }
}
