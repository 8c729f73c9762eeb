//! Calls of inline assembly: puts the inputs where the constraints want them, and takes the outputs from there.

use super::address::memory_at;
use super::*;
use crate::inline_asm::{AsmCall, AsmOperand, Choice, choose, clobbered_register};
use crate::instructions::{pseudo, variant};
use terrace_codegen::inline_asm::{Constraint, Direction, parse_constraints};
use terrace_mc as mc;

/// One constraint, with what the call has for it.
struct Bound<'a> {
    constraint: &'a Constraint<'a>,
    /// The input, or the address of an indirect operand.
    argument: Option<Value>,
    /// For a direct output, its number among the call's results.
    result: Option<u32>,
    /// `None` for memory that no register could hold.
    ty: Option<Type>,
    /// `None` for a clobber or a label.
    choice: Option<Choice>,
    /// For an output, the input that is tied to it.
    tied_input: Option<Value>,
}

impl Selector<'_, '_, '_> {
    pub(super) fn select_inline_asm(&mut self, call: Inst, asm: &InlineAsm) -> Result<()> {
        let (function, opcode) = (self.function, self.function.opcode(call));
        let constraints = parse_constraints(self.module.str(asm.constraints))?;
        let mut bounds = self.bind_constraints(call, &constraints)?;
        self.choose_places(&mut bounds)?;

        let mut list: List = [Operand::Imm(self.tables.asm_calls.len() as i32)].into_iter().collect();
        let mut operands = Vec::with_capacity(bounds.len());
        let edges = if opcode == Opcode::CallBr { self.edge_indices() } else { HashMap::default() };
        let mut labels = function.successors(function.block_of(call)).skip(1);
        for bound in &bounds {
            operands.push(match (bound.choice, bound.constraint.direction) {
                (Some(Choice::Tied(output)), _) => Clone::clone(&operands[output]),
                (Some(choice), _) => self.place_operand(bound, choice, &mut list),
                (None, Direction::Label) => {
                    let label = labels.next().filter(|_| opcode == Opcode::CallBr);
                    AsmOperand::Label(edges[&label.ok_or_else(mismatch)?])
                }
                (None, _) => AsmOperand::Unnamed,
            });
        }
        let clobbers = bounds.iter().filter(|bound| bound.constraint.direction == Direction::Clobber);
        let clobbers = clobbers.filter_map(|bound| clobbered_register(bound.constraint));
        let clobbers = clobbers.fold(RegSet::EMPTY, |all, reg| all | reg.into());
        let left_on_stack = self.stack_inputs(&bounds, clobbers, &mut operands)?;
        let (mut fixed, mut filled) = (RegSet::EMPTY, RegSet::EMPTY);
        for bound in &bounds {
            let Some(Choice::Fixed(reg)) = bound.choice else { continue };
            if reg >= xmm(16) && !self.has(Features::AVX512F) {
                return Err(Diagnostic::invalid(format!("the constraint `{}` needs AVX-512", bound.constraint.text)));
            }
            fixed |= reg.into();
            if let Some(input) = bound.input().filter(|_| reg != RSP) {
                if filled.contains(reg) {
                    return Err(Diagnostic::invalid(format!("two inputs of inline assembly need `{}`", view(reg, 8))));
                }
                filled |= reg.into();
                self.move_across(reg, input);
            }
        }
        // An early output cannot avoid an input that names its very register.
        for operand in &mut list {
            if let Operand::Reg { reg, role: role @ Role::EarlyDef, .. } = operand
                && filled.contains(*reg)
            {
                *role = Role::Def;
            }
        }
        // No other operand may be in a clobbered register either.
        let overwritten = clobbers & ALLOCATABLE;
        list.extend((overwritten - fixed).iter().map(|reg| Operand::Reg { reg, role: Role::EarlyDef, size: 0 }));
        list.extend((overwritten & fixed).iter().map(|reg| Operand::def(reg, 0)));

        let is_received = |bound: &Bound| bound.constraint.is_output() && bound.choice != Some(Choice::Memory);
        let has_sequel = left_on_stack > 0 || bounds.iter().any(is_received);
        let exit = (opcode == Opcode::CallBr && has_sequel).then(|| self.fresh(Type::I32));
        let exit_index = exit.map(|_| list.len());
        list.extend(exit.map(|reg| Operand::def(reg, 4)));
        let traits = self.asm_traits(call, asm, has_sequel)?;
        self.emit_with(pseudo::INLINE_ASM, traits, 0, &list);

        self.receive_outputs(call, &bounds, &operands, &list);
        (0..left_on_stack).for_each(|_| self.discard_x87());
        if opcode != Opcode::Call && has_sequel {
            let index: List = exit.map(|reg| Operand::read(reg, 4)).into_iter().collect();
            self.emit_with(pseudo::LEAVE_ASM, Traits::FALLS_THROUGH | Traits::UNIQUE, 0, &index);
        }
        self.tables.asm_calls.push(AsmCall { callee: function.operand(call, 0), operands, exit_index });
        Ok(())
    }

    fn asm_traits(&mut self, call: Inst, asm: &InlineAsm, has_sequel: bool) -> Result<Traits> {
        let (function, opcode) = (self.function, self.function.opcode(call));
        let mut traits = Traits::UNIQUE;
        traits.set(Traits::FALLS_THROUGH, opcode != Opcode::Call && !has_sequel);
        // The text may call, push, or look at the frame.
        traits.set(Traits::NEEDS_FRAME, asm.align_stack || asm.side_effects && asm.text != Str::EMPTY);
        self.tables.frame.has_calls |= asm.align_stack;
        if opcode == Opcode::Invoke && asm.may_unwind {
            if has_sequel {
                return Err(Diagnostic::unsupported("an `invoke` of inline assembly that has outputs in registers"));
            }
            let block = function.block_of(call);
            let pad = function.successors(block).next_back().and_then(|pad| function.first_non_phi(pad));
            let action =
                self.tables.exceptions.pad_action(self.module, function, pad.expect("an unwind block has a pad"));
            self.tables.pad_actions.insert(self.selection.block_ids[block], action);
        }
        Ok(traits)
    }

    fn bind_constraints<'c>(&self, call: Inst, constraints: &'c [Constraint<'c>]) -> Result<Vec<Bound<'c>>> {
        let (module, function) = (self.module, self.function);
        let mut arguments = function.call_args(module, call).enumerate();
        let mut results = (0..).zip(self.result_types(call));
        let mut bounds = Vec::with_capacity(constraints.len());
        for constraint in constraints {
            let mut bound =
                Bound { constraint, argument: None, result: None, ty: None, choice: None, tied_input: None };
            if constraint.is_output() && !constraint.indirect {
                let (index, ty) = results.next().ok_or_else(mismatch)?;
                (bound.result, bound.ty) = (Some(index), Some(ty));
            } else if !matches!(constraint.direction, Direction::Clobber | Direction::Label) {
                let (index, argument) = arguments.next().ok_or_else(mismatch)?;
                let pointee =
                    || function.call_attr_sets(module, call, AttrPlace::Param(index))[0].ty(Attr::ElementType);
                bound.argument = Some(argument);
                bound.ty = match constraint.indirect {
                    true if !self.type_of(argument).is_ptr() => return Err(mismatch()),
                    true => pointee().and_then(|ty| self.register_type_for(ty)),
                    false => Some(self.type_of(argument)),
                };
            }
            bounds.push(bound);
        }
        if arguments.next().is_some() || results.next().is_some() { Err(mismatch()) } else { Ok(bounds) }
    }

    /// A legal type for what an indirect operand points to.
    fn register_type_for(&self, ty: Type) -> Option<Type> {
        match self.module.store_size(ty) {
            _ if ty.is_float() && ty != Type::PPC_FP128 => Some(ty),
            size @ (1 | 2 | 4 | 8) => Some(Type::int(8 * size as u32)),
            size @ (16 | 32 | 64) if ty.is_vector() => Some(Type::vector(Type::I64, size as u32 / 8)),
            _ => None,
        }
    }

    /// Takes the first alternative that every operand can meet.
    fn choose_places(&mut self, bounds: &mut [Bound]) -> Result<()> {
        let alternatives = bounds.iter().map(|bound| bound.constraint.alternative_count()).max().unwrap_or(1);
        let mut unmet = "";
        'alternatives: for alternative in 0..alternatives {
            bounds.iter_mut().for_each(|bound| bound.tied_input = None);
            // Outputs come first, so going backwards finds the inputs that are tied to each before it.
            for index in (0..bounds.len()).rev() {
                let Bound { constraint, argument, ty, tied_input, .. } = bounds[index];
                if matches!(constraint.direction, Direction::Clobber | Direction::Label) {
                    continue;
                }
                let constant = argument.and_then(|argument| self.linkable_constant(argument));
                let choice = choose(constraint, alternative, ty, constant, tied_input.is_some());
                let is_met = match choice {
                    // An input that is passed by its address is tied to the very same memory.
                    Some(Choice::Tied(output)) if constraint.indirect => {
                        bounds[..index].get_mut(output).is_some_and(|output| {
                            output.ty = None;
                            output.constraint.is_output() && output.argument == argument
                        })
                    }
                    Some(Choice::Tied(output)) => bounds[..index].get_mut(output).is_some_and(|output| {
                        output.constraint.is_output() && std::mem::replace(&mut output.tied_input, argument).is_none()
                    }),
                    Some(choice) if let Some(input) = tied_input => match choice {
                        Choice::Stacked(_) => matches!(self.type_of(input), Type::F32 | Type::F64 | Type::X86_FP80),
                        Choice::Flag(_) => false,
                        Choice::AnyMask => is_general(self.type_of(input)),
                        Choice::Fixed(reg) if reg >= mask(0) => is_general(self.type_of(input)),
                        _ => choice == Choice::Memory || self.type_of(input) != Type::X86_FP80,
                    },
                    choice => choice.is_some(),
                };
                bounds[index].choice = choice;
                if !is_met {
                    unmet = constraint.text;
                    continue 'alternatives;
                }
            }
            return assign_masks(bounds);
        }
        Err(match unmet.trim_start_matches(['=', '&', '*']) {
            "y" | "k" | "^Yk" => Diagnostic::unsupported(
                "an MMX register, or a vector of numbers in a mask register, in inline assembly",
            ),
            _ => Diagnostic::invalid(format!("an operand of inline assembly cannot meet the constraint `{unmet}`")),
        })
    }

    /// A number or address that is known once the program is linked, even if the legalizer has taken it apart.
    fn linkable_constant(&self, mut value: Value) -> Option<mc::Value> {
        let (function, mut offset) = (self.function, 0i64);
        while let Some(inst) = value.as_inst() {
            offset = offset.wrapping_add(match function.opcode(inst) {
                Opcode::PtrAdd | Opcode::Add if self.size_of(value) == 8 => {
                    self.module.as_i64(function.operand(inst, 1))?
                }
                Opcode::PtrToInt | Opcode::IntToPtr
                    if self.size_of(function.operand(inst, 0)) == self.size_of(value) =>
                {
                    0
                }
                _ => return None,
            });
            value = function.operand(inst, 0);
        }
        match value {
            Value::TRUE => Some(mc::Value::constant(1)),
            _ if !is_general(self.type_of(value)) => None,
            _ => self.setup.emitter.address(value).ok().map(|address| address.offset(offset)),
        }
    }

    /// Appends the machine operands that stand for one operand. Real registers and the x87 stack are filled later.
    fn place_operand(&mut self, bound: &Bound, choice: Choice, list: &mut List) -> AsmOperand {
        let (start, input) = (list.len(), bound.input());
        let role = match (bound.constraint.direction, input) {
            (Direction::Input, _) => Role::Use,
            (_, Some(_)) => Role::Tied,
            (Direction::EarlyOutput, None) => Role::EarlyDef,
            (_, None) => Role::Def,
        };
        let size = bound.ty.map_or(0, |ty| size_of(self.module, ty));
        match choice {
            Choice::Constant(value) => return AsmOperand::Constant(value),
            Choice::Stacked(depth) => return AsmOperand::Stacked(depth.unwrap_or(0)),
            Choice::Flag(_) | Choice::Tied(_) | Choice::AnyMask => return AsmOperand::Unnamed,
            Choice::Fixed(reg) => list.push(Operand::Reg { reg, role, size }),
            Choice::AnyOf(allowed) => {
                let is_at_home = |input| register_for(self.module, self.type_of(input)).allowed == allowed;
                let reg = match input {
                    Some(input) if role == Role::Use && is_at_home(input) => self.reg(input),
                    _ => {
                        let widest = input.map_or(size, |input| self.size_of(input).max(size));
                        let size = if allowed == VECTOR { widest } else { widest.min(8) }.next_power_of_two().max(4);
                        let reg = self.machine.regs.push(VirtualReg::new(allowed, size));
                        input.into_iter().for_each(|input| self.move_across(reg, input));
                        reg
                    }
                };
                list.push(Operand::Reg { reg, role, size });
            }
            Choice::Memory => {
                let stored_size = input.map_or(0, |input| self.size_of(input));
                let address = match bound.argument.filter(|_| bound.constraint.indirect) {
                    Some(pointer) => self.address(pointer, stored_size),
                    None => {
                        let size = stored_size.next_power_of_two();
                        let slot = self.machine.slots.push(SlotData {
                            size: size.into(),
                            align: size.min(16).into(),
                            incoming: None,
                        });
                        memory_at(Place::Slot(slot), 0, stored_size).into_iter().collect()
                    }
                };
                input.into_iter().for_each(|input| self.emit_store(input, address.clone()));
                list.extend(address);
            }
        }
        AsmOperand::Allocated(start..list.len())
    }

    fn is_general_register(&self, reg: Reg) -> bool {
        if reg.is_real() { reg < xmm(0) } else { (self.machine.regs[reg].allowed & VECTOR).is_empty() }
    }

    /// Copies `size` bytes between registers, of which one may be general and the other not.
    fn copy_across(&mut self, to: Reg, from: Reg, size: u8) {
        let has_mask = [to, from].iter().any(|reg| (mask(0)..st(0)).contains(reg));
        match (self.is_general_register(to) == self.is_general_register(from), size) {
            (true, _) if from == RSP => self.emit(M::MOV, &[Operand::def(to, 8), Operand::read(RSP, 8)]),
            _ if has_mask => {
                let mnemonic = if size <= 2 {
                    M::KMOVW
                } else if size == 4 {
                    M::KMOVD
                } else {
                    M::KMOVQ
                };
                self.emit_with(
                    mnemonic.0,
                    Traits::empty(),
                    variant::NO_FOLD,
                    &[Operand::def(to, size.max(4)), Operand::read(from, size.max(4))],
                );
            }
            (true, _) => self.copy(to, Place::Reg(from), size.max(8)),
            (false, ..=4) => self.emit(self.vex(M::MOVD), &[Operand::def(to, 4), Operand::read(from, 4)]),
            (false, _) => self.emit(self.vex(M::MOVQ), &[Operand::def(to, 8), Operand::read(from, 8)]),
        }
    }

    fn move_across(&mut self, to: Reg, value: Value) {
        if self.is_general_register(to) == is_general(self.type_of(value)) {
            return self.move_into(to, value);
        }
        let from = self.reg(value);
        self.copy_across(to, from, self.size_of(value));
    }

    /// Pushes the x87 inputs, and tells how many of them the assembly leaves on the stack.
    fn stack_inputs(&mut self, bounds: &[Bound], clobbers: RegSet, operands: &mut [AsmOperand]) -> Result<usize> {
        let depth_of = |bound: &Bound| if let Some(Choice::Stacked(depth)) = bound.choice { Some(depth) } else { None };
        let inputs =
            bounds.iter().enumerate().filter_map(|(index, bound)| Some((depth_of(bound)?, index, bound.input()?)));
        let mut inputs: Vec<_> = inputs.collect();
        inputs.sort_by_key(|input| input.0.unwrap_or(u8::MAX));
        let mut outputs: Vec<_> =
            bounds.iter().filter(|bound| bound.constraint.is_output()).filter_map(depth_of).flatten().collect();
        outputs.sort_unstable();
        let has_gap = inputs.iter().zip(0..).any(|(input, depth)| input.0.is_some_and(|asked| asked != depth));
        if has_gap || inputs.len() + outputs.len() > 8 || outputs.iter().zip(0..).any(|(&asked, depth)| asked != depth)
        {
            return Err(Diagnostic::invalid("the x87 operands of inline assembly must fill the top of the stack"));
        }
        let mut left = 0;
        for (depth, &(asked, index, value)) in inputs.iter().enumerate().rev() {
            operands[index] = AsmOperand::Stacked(depth as u8);
            self.push_any_x87(value);
            // The assembly pops an input whose place it gives to an output, or clobbers.
            left += usize::from(
                asked.is_none_or(|depth| !outputs.contains(&depth) && !clobbers.contains(st(depth.into()))),
            );
        }
        Ok(left)
    }

    fn receive_outputs(&mut self, call: Inst, bounds: &[Bound], operands: &[AsmOperand], list: &[Operand]) {
        let mut outputs: Vec<_> =
            bounds.iter().zip(operands).filter(|(bound, _)| bound.constraint.is_output()).collect();
        // The flags are read before anything changes them, real registers are freed next, and the stack goes in order.
        outputs.sort_by_key(|(bound, _)| match bound.choice {
            Some(Choice::Flag(_)) => 0,
            Some(Choice::Fixed(_)) => 1,
            Some(Choice::Stacked(depth)) => 3 + depth.unwrap_or(0),
            _ => 2,
        });
        let mut received = Vec::new();
        for (bound, operand) in outputs {
            let (Some(ty), Some(choice)) = (bound.ty, bound.choice.filter(|&choice| choice != Choice::Memory)) else {
                continue;
            };
            let wanted = bound.result.and_then(|index| self.wanted_result(call, index));
            let Some(result) = wanted.or_else(|| bound.argument.map(|_| self.fresh(ty))) else {
                matches!(choice, Choice::Stacked(_)).then(|| self.discard_x87());
                continue;
            };
            match (choice, operand) {
                (Choice::Flag(condition), _) => {
                    self.emit(M::setcc(condition), &[Operand::def(result, 1)]);
                    if size_of(self.module, ty) > 1 {
                        self.emit(M::MOVZX, &[Operand::def(result, 4), Operand::read(result, 1)]);
                    }
                }
                (_, AsmOperand::Allocated(range)) if let Operand::Reg { reg, size, .. } = list[range.start] => {
                    self.copy_across(result, reg, size);
                }
                _ => self.pop_any_x87(ty, result),
            }
            received.push((result, ty, bound.argument));
        }
        for (result, ty, pointer) in received {
            if ty == Type::I1 {
                self.emit(M::AND, &[Operand::tied(result, 4), Operand::Imm(1)]);
            }
            if let Some(pointer) = pointer {
                self.store_register(result, ty, pointer);
            }
        }
    }

    fn store_register(&mut self, mut reg: Reg, ty: Type, pointer: Value) {
        let size = size_of(self.module, ty);
        let mut address = self.address(pointer, size);
        if ty == Type::X86_FP80 {
            self.emit(M::FLD, &[Operand::read(reg, size)]);
            return self.emit(M::FSTP, &address);
        } else if size == 2 && ty.is_float() {
            let bits = self.fresh(Type::I32);
            self.copy_across(bits, std::mem::replace(&mut reg, bits), 4);
        }
        address.push(Operand::read(reg, size));
        self.emit(if self.is_general_register(reg) { M::MOV } else { self.vex(vector_move(size)) }, &address);
    }
}

impl Bound<'_> {
    /// The value that the operand's place holds when the assembly starts.
    fn input(&self) -> Option<Value> {
        let is_own = !self.constraint.is_output() && !self.constraint.indirect;
        self.tied_input.or(self.argument.filter(|_| is_own))
    }
}

/// Gives each operand that wants some mask register one that no other names. `k0` cannot be a write mask.
fn assign_masks(bounds: &mut [Bound]) -> Result<()> {
    let named = |bound: &Bound| {
        if let Some(Choice::Fixed(reg)) = bound.choice { Some(reg) } else { clobbered_register(bound.constraint) }
    };
    let taken = bounds.iter().filter_map(named).fold(RegSet::EMPTY, |all, reg| all | reg.into());
    let mut free = (1..8).map(mask).filter(|&reg| !taken.contains(reg));
    for bound in bounds.iter_mut().filter(|bound| bound.choice == Some(Choice::AnyMask)) {
        let too_many = || Diagnostic::invalid("inline assembly needs more mask registers than there are");
        bound.choice = Some(Choice::Fixed(free.next().ok_or_else(too_many)?));
    }
    Ok(())
}

fn mismatch() -> Diagnostic {
    Diagnostic::invalid("the constraints of inline assembly do not match its operands and results")
}
