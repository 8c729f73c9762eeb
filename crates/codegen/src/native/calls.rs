//! Parameters, calls, returns, jump tables and the dynamic stack.

use super::{Constant, *};
use crate::select::Selection;
use terrace_ir::*;
use terrace_machine::*;
use terrace_mc::Label;
use terrace_support::{Diagnostic, HashMap, Result, SmallVec};

pub trait Calls<'a>: Assembly<'a> {
    type Convention: Convention;

    /// Emits the code of one instruction, in forward order.
    fn select_operation(&mut self, inst: Inst) -> Result<()>;

    /// Stores the registers that `va_start` has asked for.
    fn save_argument_registers(&mut self);

    /// Whether the conventions of the caller and the callee let a call in tail position be a jump.
    fn allows_jump(&self, call: Inst) -> bool;

    /// Emits a call or a tail call, with its arguments.
    fn emit_call(&mut self, call: Inst, arguments: &Arguments, is_jump: bool) -> Result<()>;

    fn emit_return(&mut self, ret: Inst);

    /// Copies `size` bytes to an offset in the frame.
    fn copy_object(&mut self, to: (Place, i32), from: Place, size: u32);

    /// Takes a result that is on a register stack, and tells whether it is.
    fn receive_stacked(&mut self, _: Type, _: Option<Reg>) -> bool {
        false
    }

    fn place_params(&mut self) -> Result<()> {
        let Selection { module, function, setup, .. } = **self;
        let signature = module.function_type(module.global(function.id).value_type);
        self.params = Arguments::new::<Self::Convention>(call_conv_of(module, function), signature)?;
        for arg in function.args() {
            let attrs = module.attrs(setup.signature.attrs, AttrPlace::Param(arg.0 as usize));
            self.params.add::<Self::Convention>(module, function.ty(arg), [attrs; 2])?;
        }
        Ok(())
    }

    /// Gives `real` what it had on entry, as a value of type `ty`, and appends its use.
    fn restore_entry_value(&mut self, real: Reg, ty: Type, operands: &mut List) {
        let known = self.entry_values.iter().find(|entry| entry.0 == real).map(|entry| entry.1);
        let held = known.unwrap_or_else(|| self.fresh(ty));
        self.entry_values.extend(known.is_none().then_some((real, held)));
        let size = self.machine.regs[held].size;
        self.copy(real, Place::Reg(held), size);
        operands.push(Operand::read(real, 0));
    }

    fn receive_params(&mut self) {
        for (real, held) in std::mem::take(&mut self.entry_values) {
            let size = self.machine.regs[held].size;
            self.copy(held, Place::Reg(real), size);
        }
        self.save_argument_registers();
        let wanted =
            self.function.args().zip(self.params.places.clone()).filter(|(arg, _)| self.regs[*arg] != Reg::NONE);
        let mut wanted: SmallVec<[_; 8]> = wanted.collect();
        // Registers go first, to free them for the loads.
        wanted.sort_by_key(|entry| !matches!(entry.1, ArgPlace::Reg(_)));
        for (arg, place) in wanted {
            let reg = self.regs[arg];
            let size = self.machine.regs[reg].size;
            let constant = match place {
                ArgPlace::Reg(from) => {
                    self.copy(reg, Place::Reg(from), size);
                    None
                }
                ArgPlace::Stack(offset) => {
                    let room = self.params.room_at(arg.0 as usize).min(size.into());
                    Some(Constant::Argument(self.incoming_slot(offset as i32), room as u8))
                }
                ArgPlace::Copied { offset, .. } => Some(Constant::SlotAddress(self.incoming_slot(offset as i32), 0)),
            };
            // Only the lowest bit of an `i1` is sure, unless the caller extends it.
            let attrs = self.module.attrs(self.setup.signature.attrs, AttrPlace::Param(arg.0 as usize));
            let is_dirty = self.function.ty(arg) == Type::I1 && !attrs.has(Attr::ZeroExt);
            if let Some(recipe) = constant.map(|constant| self.recipe(constant)) {
                if !self.overwrites_arguments && !is_dirty {
                    self.machine.regs[reg].recipe = recipe;
                }
                self.copy(reg, Place::Recipe(recipe), size);
            }
            if is_dirty {
                self.keep_lowest_bit(reg);
            }
        }
    }

    fn select_return(&mut self, ret: Inst) -> Result<()> {
        let function = self.function;
        let mut earlier = function.insts_backward(function.block_of(ret)).skip(1);
        let call = earlier.find(|&inst| !matches!(function.opcode(inst), Opcode::ExtractValue | Opcode::Intrinsic));
        if let Some(call) = call.filter(|&call| {
            function.opcode(call) == Opcode::Call
                && (self.optimize || function.op(call).tail_kind() == TailKind::MustTail)
                && self.module.as_inline_asm(function.operand(call, 0)).is_none()
        }) {
            let arguments = self.place_arguments(call)?;
            if self.can_jump_to_callee(call, &arguments)? {
                // The call is the terminator now, and has no code of its own.
                self.tail_call = call;
                self.root = call;
                return self.emit_call(call, &arguments, true);
            }
        }
        self.emit_return(ret);
        Ok(())
    }

    /// Puts a part of the function's result in its register, and appends its use.
    #[inline]
    fn pass_result(&mut self, reg: Reg, value: Value, operands: &mut List) {
        if !(self.module.is_undef_or_poison(value) && is_general(self.type_of(value))) {
            self.pass(reg, value, [self.function.attrs(self.module, AttrPlace::Result); 2]);
            operands.push(Operand::read(reg, 0));
        }
    }

    /// Fills the registers that hold arguments, and appends their uses.
    #[inline]
    fn pass_in_registers(&mut self, call: Inst, arguments: &Arguments, operands: &mut List) {
        let (module, function) = (self.module, self.function);
        let lists = function.call_attr_lists(module, call);
        for (index, (arg, &place)) in function.call_args(module, call).zip(&arguments.places).enumerate() {
            if let ArgPlace::Reg(reg) = place
                && (!module.is_undef_or_poison(arg) || self.size_of(arg) < 4)
            {
                self.pass(reg, arg, lists.map(|list| module.attr_set(list.get(AttrPlace::Param(index)))));
                operands.push(Operand::read(reg, 0));
            }
        }
    }

    /// Emits the call or jump itself. `operands` are its target and what it reads and writes.
    #[inline]
    fn emit_transfer(&mut self, call: Inst, arguments: &Arguments, is_jump: bool, variant: u8, operands: &[Operand]) {
        let attrs = self.function.call_attr_sets(self.module, call, AttrPlace::Function);
        let mut traits = Traits::empty();
        traits.set(Traits::UNIQUE, either_has(attrs, Attr::NoMerge) || either_has(attrs, Attr::NoDuplicate));
        traits.set(Traits::NEEDS_FRAME, !is_jump || arguments.stack_size > 0);
        if is_jump {
            return self.emit_with(pseudo::TAIL_CALL, traits | Traits::RETURNS, variant, operands);
        }
        if self.function.opcode(call) == Opcode::Invoke {
            self.add_pad_action(call);
            traits |= Traits::FALLS_THROUGH;
        }
        self.tables.frame.has_calls = true;
        self.emit_with(pseudo::CALL, traits, variant, operands);
    }

    #[inline]
    fn result_registers(types: &[Type]) -> SmallVec<[Reg; 4]> {
        Self::Convention::result_registers(types).expect("a legal result fits its registers")
    }

    fn receive_results(&mut self, call: Inst) {
        if self.function.ty(call).is_void() {
            return;
        }
        let types = self.result_types(call);
        let regs = Self::result_registers(&types);
        for ((index, ty), from) in (0..).zip(types).zip(regs) {
            let result = self.wanted_result(call, index);
            if !self.receive_stacked(ty, result)
                && let Some(result) = result
            {
                self.copy(result, Place::Reg(from), 8);
                if ty == Type::I1 && !self.function.call_has_attr(self.module, call, AttrPlace::Result, Attr::ZeroExt) {
                    self.keep_lowest_bit(result);
                }
            }
        }
    }

    /// Puts `value` in a real register, extended to 32 bits if the attributes say so.
    fn pass(&mut self, to: Reg, value: Value, attrs: [&AttrSet; 2]) {
        match self.extension_for(value, attrs) {
            Some(is_signed) => {
                let extended = self.extended(value, is_signed);
                self.copy(to, Place::Reg(extended), 4);
            }
            None => self.move_into(to, value),
        }
    }

    /// Whether a narrow integer is to be extended by its sign, if at all.
    fn extension_for(&self, value: Value, attrs: [&AttrSet; 2]) -> Option<bool> {
        let has = |attr| attrs[0].has(attr) || attrs[1].has(attr);
        let is_narrow = self.type_of(value).is_int() && self.size_of(value) < 4;
        (is_narrow && (has(Attr::SignExt) || has(Attr::ZeroExt))).then(|| has(Attr::SignExt))
    }

    fn place_arguments(&self, call: Inst) -> Result<Arguments> {
        let (module, function) = (self.module, self.function);
        let info = module.call_info(CallInfoId(function.op(call).extra));
        let mut arguments =
            Arguments::new::<Self::Convention>(info.call_conv, module.function_type(info.function_type))?;
        let lists = function.call_attr_lists(module, call);
        for (index, arg) in function.call_args(module, call).enumerate() {
            arguments.add::<Self::Convention>(
                module,
                self.type_of(arg),
                lists.map(|list| module.attr_set(list.get(AttrPlace::Param(index)))),
            )?;
        }
        Ok(arguments)
    }

    fn can_jump_to_callee(&self, call: Inst, arguments: &Arguments) -> Result<bool> {
        let (module, function) = (self.module, self.function);
        let is_copied = |place: &ArgPlace| matches!(place, ArgPlace::Copied { .. });
        let kind = function.op(call).tail_kind();
        if kind == TailKind::MustTail {
            return Ok(true);
        }
        Ok(self.optimize
            && (kind == TailKind::Tail || kind == TailKind::None && !self.has_stack_objects)
            && arguments.stack_size == 0
            && self.allows_jump(call)
            && !arguments.places.iter().any(is_copied)
            && self.is_in_tail_position(call)
            && self.setup.signature.result_pointer.is_none()
            && !self.machine.returns_twice
            && function.attrs(module, AttrPlace::Function).text(module, "disable-tail-calls") != Some(b"true"))
    }

    fn select_call(&mut self, call: Inst, op: Op) -> Result<()> {
        if let Some(asm) = self.module.as_inline_asm(self.function.operand(call, 0)) {
            return self.select_inline_asm(call, asm);
        }
        if call == self.tail_call {
            return Ok(());
        }
        if op.tail_kind() == TailKind::MustTail {
            return Err(Diagnostic::unsupported("a `musttail` call whose result must be converted"));
        }
        self.emit_call(call, &self.place_arguments(call)?, false)?;
        if op.opcode == Opcode::Call {
            self.receive_results(call);
        }
        Ok(())
    }

    /// A jump reuses this function's own arguments, which may be the sources: so all objects are first set aside.
    fn pass_on_stack(&mut self, call: Inst, arguments: &Arguments, is_jump: bool) {
        let (module, function) = (self.module, self.function);
        let area = if is_jump { Place::Slot(self.incoming_slot(0)) } else { Place::Reg(Self::STACK_POINTER) };
        self.overwrites_arguments |= is_jump;
        if !is_jump {
            let frame = &mut self.tables.frame;
            (frame.outgoing_size, frame.outgoing_align) =
                (frame.outgoing_size.max(arguments.stack_size), frame.outgoing_align.max(arguments.stack_align));
            frame.has_pointer |= arguments.stack_align > 16;
        }
        let mut objects = Vec::new();
        for (arg, &place) in function.call_args(module, call).zip(&arguments.places) {
            let ArgPlace::Copied { offset, size } = place else { continue };
            let mut from = Place::Reg(self.reg(arg));
            if is_jump {
                let aside =
                    Place::Slot(self.machine.slots.push(SlotData { size: size.into(), align: 8, incoming: None }));
                self.copy_object((aside, 0), std::mem::replace(&mut from, aside), size);
            }
            objects.push((offset as i32, from, size));
        }
        objects.into_iter().for_each(|(offset, from, size)| self.copy_object((area, offset), from, size));
        for (index, (arg, &place)) in function.call_args(module, call).zip(&arguments.places).enumerate() {
            let ArgPlace::Stack(offset) = place else { continue };
            match self.extension_for(arg, function.call_attr_sets(module, call, AttrPlace::Param(index))) {
                Some(is_signed) => {
                    let extended = self.extended(arg, is_signed);
                    self.store_register(extended, Type::I32, memory_at(area, offset as i32, 4).into_iter().collect());
                }
                None => {
                    // A short vector's register is wider than its place.
                    let size = self.size_of(arg).min(arguments.room_at(index).min(255) as u8);
                    self.emit_store(arg, memory_at(area, offset as i32, size).into_iter().collect())
                }
            }
        }
    }

    /// Returns the registers of the index and of the table. The entries are 32-bit distances from the table, so that it
    /// needs no relocation when the program is loaded.
    fn add_jump_table(&mut self, switch: Inst, op: Op, label: Label) -> (Reg, Reg) {
        let (function, edges) = (self.function, self.edge_indices());
        let mut entries = vec![0; op.extra as usize];
        for (case, target) in function.pairs(switch) {
            entries[self.module.as_u64(case).unwrap_or(0) as usize] = edges[&target];
        }
        let block = self.block_ids[function.block_of(switch)];
        self.tables.jump_tables.push(JumpTable { label, block, entries });
        let recipe = self.recipe(Constant::Address(label.into(), 0));
        (self.reg(function.operand(switch, 0)), self.constant_reg(recipe, Type::PTR))
    }

    /// A block's address must lead through the moves on the edge that jumps there.
    fn find_addressed_blocks(&mut self) {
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

    fn read_frame_attributes(&mut self) {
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

    fn make_stack_dynamic(&mut self) {
        (self.tables.frame.is_dynamic, self.tables.frame.has_pointer) = (true, true);
    }

    fn select_dynamic_alloca(&mut self, alloca: Inst) {
        let (result, size) = (self.result(alloca), self.function.operand(alloca, 0));
        self.make_stack_dynamic();
        self.move_into(result, size);
        self.emit_with(pseudo::ALLOCATE_STACK, Traits::NEEDS_FRAME, 0, &[Operand::tied(result, 8)]);
    }

    /// The model for a thread-local global, which is no slower than the kind of file allows.
    fn thread_local_model(&self, variable: Value) -> Result<(terrace_mc::Symbol, TlsModel)> {
        let id = variable
            .as_global()
            .ok_or_else(|| Diagnostic::invalid("`llvm.threadlocal.address` needs a thread-local global"))?;
        let (global, symbol) = (self.module.global(id), self.setup.emitter.symbol(id));
        let least = match (self.setup.emitter.may_be_in_shared_library(), is_near(self.module, id)) {
            (true, _) => TlsModel::GeneralDynamic,
            (false, false) => TlsModel::InitialExec,
            (false, true) => TlsModel::LocalExec,
        };
        Ok((symbol, global.thread_local.map_or(least, |stated| stated.max(least))))
    }
}
