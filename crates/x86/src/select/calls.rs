//! Parameters, calls and returns.

use super::address::memory_at;
use super::*;
use crate::abi::{ArgPlace, GENERAL_ARGS, VECTOR_ARGS, WIN64_ARGS, also_preserved, result_registers};
use crate::instructions::{pseudo, variant};
use terrace_mc::Modifier;

/// A larger `byval` argument is copied with `rep movsb`.
const MAX_UNROLLED_COPY: u32 = 256;
const GENERAL_SAVE_SIZE: i32 = 8 * GENERAL_ARGS.len() as i32;

fn call_conv_of(module: &Module, function: &Function) -> CallConv {
    module.global(function.id).as_function().map_or(CallConv::C, |info| info.call_conv)
}

pub(super) fn place_params(module: &Module, function: &Function, signature: Signature) -> Result<Arguments> {
    let global = module.global(function.id);
    let mut params = Arguments::new(call_conv_of(module, function), module.function_type(global.value_type))?;
    for arg in function.args() {
        params.add(module, function.ty(arg), [module.attrs(signature.attrs, AttrPlace::Param(arg.0 as usize)); 2])?;
    }
    Ok(params)
}

impl Selector<'_, '_, '_> {
    /// The stack argument at `offset`; the return address is at -8.
    pub(super) fn incoming_slot(&mut self, offset: i32) -> Slot {
        self.machine.slots.push(SlotData { size: 0, align: 8, incoming: Some(offset as u32) })
    }

    /// Gives each of `regs` what it had on entry, and appends its use.
    fn restore_entry_values(&mut self, regs: RegSet, operands: &mut List) {
        let keeps_whole_vectors = !matches!(call_conv_of(self.module, self.function), CallConv::WIN64 | CallConv::COLD);
        let vector =
            if keeps_whole_vectors && self.has(Features::AVX) { Type::vector(Type::I64, 4) } else { Type::FP128 };
        for real in (regs - if self.has(Features::NO_VECTORS) { VECTOR } else { RegSet::EMPTY }).iter() {
            let known = self.entry_values.iter().find(|entry| entry.0 == real).map(|entry| entry.1);
            let held = known.unwrap_or_else(|| self.fresh(if GENERAL.contains(real) { Type::I64 } else { vector }));
            self.entry_values.extend(known.is_none().then_some((real, held)));
            let size = self.machine.regs[held].size;
            self.copy(real, Place::Reg(held), size);
            operands.push(Operand::read(real, 0));
        }
    }

    /// Restores what the convention preserves, and tells whether that takes in registers wider than `xmm`.
    fn restore_preserved(&mut self, used: RegSet, operands: &mut List) -> bool {
        let call_conv = call_conv_of(self.module, self.function);
        self.restore_entry_values(also_preserved(call_conv) - used, operands);
        call_conv == CallConv::PRESERVE_ALL
    }

    pub(super) fn receive_params(&mut self) {
        for (real, held) in std::mem::take(&mut self.entry_values) {
            let size = self.machine.regs[held].size;
            self.copy(held, Place::Reg(real), size);
        }
        if let Some(slot) = self.saved_arguments.some()
            && self.params.is_win64
        {
            for (index, &reg) in WIN64_ARGS.iter().enumerate().skip(self.params.places.len()) {
                self.emit(
                    M::MOV,
                    &[&memory_at(Place::Slot(slot), 8 * index as i32, 8)[..], &[Operand::read(reg, 8)]].concat(),
                );
            }
        } else if let Some(slot) = self.saved_arguments.some() {
            for (index, &reg) in GENERAL_ARGS.iter().enumerate().skip(self.params.general_count as usize) {
                self.emit(
                    M::MOV,
                    &[&memory_at(Place::Slot(slot), 8 * index as i32, 8)[..], &[Operand::read(reg, 8)]].concat(),
                );
            }
            for index in self.params.vector_count..if self.has(Features::NO_VECTORS) { 0 } else { VECTOR_ARGS } {
                let place = memory_at(Place::Slot(slot), GENERAL_SAVE_SIZE + 16 * index as i32, 16);
                self.emit(self.vex(M::MOVAPS), &[&place[..], &[Operand::read(xmm(index), 16)]].concat());
            }
        }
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
                ArgPlace::Stack(offset) => Some(Constant::Argument(self.incoming_slot(offset as i32), size)),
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
                self.emit(M::AND, &[Operand::tied(reg, 4), Operand::Imm(1)]);
            }
        }
    }

    pub(super) fn select_va_start(&mut self, list: Value) {
        // The list is one pointer, and the registers go to the room that the caller has left for them.
        if self.params.is_win64 {
            self.saved_arguments = self.incoming_slot(0);
            let recipe = self.recipe(Constant::SlotAddress(self.saved_arguments, 8 * self.params.places.len() as i32));
            let (list, first) = (Place::Reg(self.reg(list)), Operand::read(self.constant_reg(recipe, Type::PTR), 8));
            return self.emit(M::MOV, &[&memory_at(list, 0, 8)[..], &[first]].concat());
        }
        if self.saved_arguments == Slot::NONE {
            let size = GENERAL_SAVE_SIZE as u64 + 16 * u64::from(VECTOR_ARGS);
            self.saved_arguments = self.machine.slots.push(SlotData { size, align: 16, incoming: None });
        }
        let list = Place::Reg(self.reg(list));
        let offsets = [8 * self.params.general_count as i32, GENERAL_SAVE_SIZE + 16 * self.params.vector_count as i32];
        for (field, offset) in [0, 4].into_iter().zip(offsets) {
            self.emit(M::MOV, &[&memory_at(list, field, 4)[..], &[Operand::Imm(offset)]].concat());
        }
        for (field, slot) in [(8, self.incoming_slot(self.params.stack_size as i32)), (16, self.saved_arguments)] {
            let recipe = self.recipe(Constant::SlotAddress(slot, 0));
            let address = Operand::read(self.constant_reg(recipe, Type::PTR), 8);
            self.emit(M::MOV, &[&memory_at(list, field, 8)[..], &[address]].concat());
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

    pub(super) fn select_return(&mut self, ret: Inst) -> Result<()> {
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
        let values: Operands =
            function.operands(ret).chain(self.setup.signature.result_pointer.map(Value::from)).collect();
        let types: SmallVec<[Type; 4]> = values.iter().map(|&value| self.type_of(value)).collect();
        let regs = result_registers(&types).expect("a legal result fits its registers");
        let (mut operands, attrs) = (List::new(), function.attrs(self.module, AttrPlace::Result));
        for (&value, &reg) in values.iter().zip(&regs).rev() {
            match self.type_of(value) {
                Type::X86_FP80 => self.push_x87(value),
                _ if self.module.is_undef_or_poison(value) && is_general(self.type_of(value)) => {}
                _ => {
                    self.pass(reg, value, [attrs; 2]);
                    operands.push(Operand::read(reg, 0));
                }
            }
        }
        let passes_wide_vectors = self.restore_preserved(RegSet::of(&regs), &mut operands)
            || values.iter().any(|&value| self.size_of(value) > 16);
        self.emit_with(pseudo::RETURN, Traits::RETURNS, passes_wide_vectors.into(), &operands);
        Ok(())
    }

    fn place_arguments(&self, call: Inst) -> Result<Arguments> {
        let (module, function) = (self.module, self.function);
        let info = module.call_info(CallInfoId(function.op(call).extra));
        let mut arguments = Arguments::new(info.call_conv, module.function_type(info.function_type))?;
        let lists = function.call_attr_lists(module, call);
        for (index, arg) in function.call_args(module, call).enumerate() {
            arguments.add(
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
            && also_preserved(call_conv_of(module, function)).is_empty()
            && !arguments.places.iter().any(is_copied)
            && self.is_in_tail_position(call)
            && self.setup.signature.result_pointer.is_none()
            && !self.machine.returns_twice
            && (self.function.use_count(call) > 0 || !self.result_types(call).contains(&Type::X86_FP80))
            && function.attrs(module, AttrPlace::Function).text(module, "disable-tail-calls") != Some(b"true"))
    }

    pub(super) fn result_types(&self, call: Inst) -> SmallVec<[Type; 4]> {
        match self.function.ty(call) {
            Type::VOID => SmallVec::new(),
            ty if ty.is_struct() => self.module.struct_type(ty).fields.iter().copied().collect(),
            ty => SmallVec::from_buf_and_len([ty; 4], 1),
        }
    }

    pub(super) fn select_call(&mut self, call: Inst, op: Op) -> Result<()> {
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

    fn emit_call(&mut self, call: Inst, arguments: &Arguments, is_jump: bool) -> Result<()> {
        let (module, function) = (self.module, self.function);
        let args = function.call_args(module, call).zip(arguments.places.iter().copied()).enumerate();
        let lists = function.call_attr_lists(module, call);
        let attrs_at = |place| lists.map(|list| module.attr_set(list.get(place)));
        if arguments.stack_size > 0 {
            self.pass_on_stack(call, arguments, is_jump);
        }
        let mut operands = self.call_target(call, is_jump);
        for (index, (arg, place)) in args.clone() {
            if let ArgPlace::Reg(reg) = place
                && (!module.is_undef_or_poison(arg) || self.size_of(arg) < 4)
            {
                self.pass(reg, arg, attrs_at(AttrPlace::Param(index)));
                operands.push(Operand::read(reg, 0));
            }
        }
        let place_reg = |place: &ArgPlace| if let &ArgPlace::Reg(reg) = place { Some(reg) } else { None };
        let used = || arguments.places.iter().filter_map(place_reg).fold(RegSet::EMPTY, |all, reg| all | reg.into());
        let mut passes_wide_vectors = args.clone().any(|(_, (arg, _))| self.size_of(arg) > 16);
        match module.function_type(module.call_info(CallInfoId(function.op(call).extra)).function_type).variadic {
            false => {}
            // The unnamed arguments are passed on, with their count of vectors.
            true if function.op(call).tail_kind() == TailKind::MustTail => {
                let general =
                    if arguments.is_win64 { RegSet::of(&WIN64_ARGS) } else { RegSet::of(&GENERAL_ARGS) | RAX.into() };
                let all = (0..if arguments.is_win64 { 4 } else { VECTOR_ARGS })
                    .fold(general, |all, number| all | xmm(number).into());
                self.restore_entry_values(all - used(), &mut operands);
            }
            // The callee may look for a float in either register of its position.
            true if arguments.is_win64 => {
                for (index, (arg, _)) in args.clone().take(WIN64_ARGS.len()) {
                    if !is_general(self.type_of(arg)) {
                        let source = self.read(arg, 8);
                        self.emit(self.vex(M::MOVQ), &[Operand::def(WIN64_ARGS[index], 8), source]);
                        operands.push(Operand::read(WIN64_ARGS[index], 0));
                    }
                }
            }
            true => {
                self.set_int(RAX, arguments.vector_count.into());
                operands.push(Operand::read(RAX, 0));
            }
        }
        let is_unique =
            attrs_at(AttrPlace::Function).iter().any(|set| set.has(Attr::NoMerge) || set.has(Attr::NoDuplicate));
        let own_place = if is_unique { Traits::UNIQUE } else { Traits::empty() };
        passes_wide_vectors |= is_jump && self.restore_preserved(used() | R11.into(), &mut operands);
        let variant = u8::from(passes_wide_vectors) | self.setup.protection.variant_of(module, function, call);
        if is_jump {
            let traits = own_place
                | Traits::RETURNS
                | if arguments.stack_size > 0 { Traits::NEEDS_FRAME } else { Traits::empty() };
            self.emit_with(pseudo::TAIL_CALL, traits, variant, &operands);
            return Ok(());
        }
        let results = result_registers(&self.result_types(call)).expect("a legal result fits its registers");
        results.iter().filter(|&&reg| reg < st(0)).for_each(|&reg| operands.push(Operand::def(reg, 0)));
        operands.push(self.machine.clobber(CALL_CLOBBERED));
        let mut traits = Traits::NEEDS_FRAME | own_place;
        if let Some(pad) =
            function.successors(function.block_of(call)).next_back().filter(|_| function.opcode(call) == Opcode::Invoke)
        {
            let pad = function.first_non_phi(pad).expect("an unwind block has a pad");
            let action = self.tables.exceptions.pad_action(module, function, pad);
            self.tables.pad_actions.insert(self.selection.block_ids[function.block_of(call)], action);
            traits |= Traits::FALLS_THROUGH;
        }
        self.tables.frame.has_calls = true;
        self.emit_with(pseudo::CALL, traits, variant, &operands);
        Ok(())
    }

    /// A jump's target must be in a register that the epilogue leaves alone.
    fn call_target(&mut self, call: Inst, is_jump: bool) -> List {
        let (callee, mut operands) = (self.function.operand(call, 0), List::new());
        match callee.as_global() {
            Some(global) => {
                let is_bound_early = !is_near(self.module, global)
                    && self.module.attrs(self.module.global(global).attrs, AttrPlace::Function).has(Attr::NonLazyBind);
                let symbol = self.setup.emitter.symbol(global);
                operands.extend(is_bound_early.then_some(Operand::Memory { size: 8, scale: 1, segment: 0, offset: 0 }));
                operands.push(
                    self.tables.reference(symbol, if is_bound_early { Modifier::GotPcRel } else { Modifier::None }),
                );
            }
            None if is_jump => {
                self.move_into(R11, callee);
                operands.push(Operand::read(R11, 8));
            }
            None => self.push_reg_or_memory(&mut operands, callee, 8),
        }
        operands
    }

    /// A jump reuses this function's own arguments, which may be the sources: so all objects are first set aside.
    fn pass_on_stack(&mut self, call: Inst, arguments: &Arguments, is_jump: bool) {
        let (module, function) = (self.module, self.function);
        let area = if is_jump { Place::Slot(self.incoming_slot(0)) } else { Place::Reg(RSP) };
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
                    let extended = Operand::read(self.extended(arg, is_signed), 4);
                    self.emit(M::MOV, &[&memory_at(area, offset as i32, 4)[..], &[extended]].concat());
                }
                None => self.emit_store(arg, memory_at(area, offset as i32, self.size_of(arg)).into_iter().collect()),
            }
        }
    }

    fn copy_object(&mut self, (to, start): (Place, i32), from: Place, size: u32) {
        if size > MAX_UNROLLED_COPY {
            for (reg, base, offset) in [(RSI, from, 0), (RDI, to, start)] {
                self.emit(M::LEA, &[&[Operand::def(reg, 8)], &memory_at(base, offset, 0)[..]].concat());
            }
            self.set_int(RCX, size.into());
            let operands = [RDI, RSI, RCX].map(|reg| Operand::tied(reg, 0));
            return self.emit_with(M::MOVSB.0, Traits::NEEDS_FRAME, variant::REPEAT, &operands);
        }
        let (widest, mut done) = (if self.has(Features::NO_VECTORS) { 8 } else { 16 }, 0);
        while done < size {
            let chunk = (1u32 << (size - done).ilog2()).min(widest) as u8;
            let (ty, mnemonic) = if chunk == 16 {
                (Type::FP128, self.vex(M::MOVUPS))
            } else {
                (Type::int(8 * u32::from(chunk)), M::MOV)
            };
            let carrier = self.fresh(ty);
            self.emit_load(ty, carrier, &memory_at(from, done as i32, chunk));
            let operands = [&memory_at(to, start + done as i32, chunk)[..], &[Operand::read(carrier, chunk)]].concat();
            self.emit_with(mnemonic.0, Traits::NEEDS_FRAME, 0, &operands);
            done += u32::from(chunk);
        }
    }

    pub(super) fn receive_results(&mut self, call: Inst) {
        if self.function.ty(call).is_void() {
            return;
        }
        let types = self.result_types(call);
        let regs = result_registers(&types).expect("a legal result fits its registers");
        for ((index, ty), from) in (0..).zip(types).zip(regs) {
            match self.wanted_result(call, index) {
                Some(result) if ty == Type::X86_FP80 => self.pop_x87(result),
                Some(result) => {
                    self.copy(result, Place::Reg(from), 8);
                    if ty == Type::I1
                        && !self.function.call_has_attr(self.module, call, AttrPlace::Result, Attr::ZeroExt)
                    {
                        self.emit(M::AND, &[Operand::tied(result, 4), Operand::Imm(1)]);
                    }
                }
                None if ty == Type::X86_FP80 => self.discard_x87(),
                None => {}
            }
        }
    }
}
