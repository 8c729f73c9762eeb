//! Works out, once for each function, what the quick loop does for each instruction.

use super::{Operand, Slot};
use crate::Interpreter;
use std::ops::Range;
use terrace_ir::*;
use terrace_support::{HashMap, IdVec};

/// An integer of at most 64 bits, by how many bits of a word it leaves unused.
#[derive(Clone, Copy)]
pub(super) struct Width(pub u8);

/// An edge, with what it gives to the phis at its end.
pub(super) struct Edge {
    pub first: Inst,
    pub moves: Box<[(Inst, Operand)]>,
}

pub(super) enum Step {
    /// Only the reference semantics know this instruction.
    Slow,
    Load {
        pointer: Operand,
        bytes: u8,
        is_pointer: bool,
        misalignment: u32,
    },
    Store {
        value: Operand,
        pointer: Operand,
        bytes: u8,
        misalignment: u32,
    },
    Alloca {
        size: u64,
        align: Align,
    },
    /// `base + offset + index * stride`, where the offset and the product have one sign or one of them is 0.
    Address {
        base: Operand,
        offset: i32,
        index: Operand,
        index_width: Width,
        stride: u32,
        flags: Flags,
    },
    Int {
        opcode: Opcode,
        flags: Flags,
        width: Width,
        operands: [Operand; 2],
    },
    Compare {
        predicate: IntPredicate,
        width: Width,
        operands: [Operand; 2],
    },
    Float {
        opcode: Opcode,
        is_double: bool,
        operands: [Operand; 2],
    },
    MulAdd {
        is_double: bool,
        operands: [Operand; 3],
    },
    FloatCompare {
        predicate: FloatPredicate,
        is_double: bool,
        operands: [Operand; 2],
    },
    Cast {
        opcode: Opcode,
        flags: Flags,
        from: Width,
        to: Width,
        value: Operand,
    },
    Select([Operand; 3]),
    Jump(u32),
    Branch {
        condition: Operand,
        edges: [u32; 2],
    },
    /// The cases are sorted.
    Switch {
        value: Operand,
        default: u32,
        cases: Range<u32>,
    },
    Call {
        callee: Operand,
        function_type: Type,
        call_conv: CallConv,
        args: Range<u32>,
    },
    Return(Operand),
}

/// A function, ready to run.
pub(crate) struct Code {
    pub function: Function,
    /// With the instruction that follows each.
    pub(super) steps: IdVec<Inst, (Step, Inst)>,
    pub(super) constants: Vec<Slot>,
    pub(super) edges: Vec<Edge>,
    pub(super) cases: Vec<(u64, u32)>,
    pub(super) args: Vec<Operand>,
    /// Its type and convention, if a call can simply copy defined arguments to its parameters.
    pub(super) plain_entry: Option<(Type, CallConv)>,
}

/// Whether an attribute can turn a defined value into poison, or into a copy.
fn changes_value(module: &Module, set: AttrSetId) -> bool {
    [Attr::NonNull, Attr::Alignment, Attr::Range, Attr::ByVal, Attr::NoFPClass]
        .iter()
        .any(|&attr| module.attr_set(set).has(attr))
}

fn is_plain(module: &Module, list: AttrListId) -> bool {
    let list = module.attr_list(list);
    !list.params.iter().chain([&list.result]).any(|&set| changes_value(module, set))
}

struct Decoder<'a, 'm> {
    interpreter: &'a mut Interpreter<'m>,
    module: &'m Module,
    function: &'a Function,
    code: Code,
    constants: HashMap<Value, Operand>,
}

impl Interpreter<'_> {
    pub(crate) fn decode(&mut self, function: Function) -> Code {
        let (module, global) = (self.module, self.module.global(function.id));
        let is_simple = is_plain(module, global.attrs) && !module.function_type(global.value_type).variadic;
        let code = Code {
            function: Function::default(),
            steps: (0..function.inst_capacity()).map(|_| (Step::Slow, Inst::NONE)).collect(),
            constants: Vec::new(),
            edges: Vec::new(),
            cases: Vec::new(),
            args: Vec::new(),
            plain_entry: global.as_function().filter(|_| is_simple).map(|info| (global.value_type, info.call_conv)),
        };
        let is_usual = !module.layout.big_endian && module.layout.index_int(Type::PTR) == Type::I64;
        let is_quick = is_usual && !self.is_reference_only;
        let mut decoder =
            Decoder { interpreter: self, module, function: &function, code, constants: HashMap::default() };
        for inst in function.all_insts().filter(|_| is_quick) {
            let step = decoder.step(inst).unwrap_or(Step::Slow);
            decoder.code.steps[inst] = (step, function.next_inst(inst).unwrap_or(Inst::NONE));
        }
        let code = decoder.code;
        Code { function, ..code }
    }
}

fn width(ty: Type) -> Option<Width> {
    let bits = if ty == Type::PTR { 64 } else { ty.width() };
    (ty == Type::PTR || ty == Type::F32 || ty == Type::F64 || ty.is_int() && bits <= 64).then(|| Width(64 - bits as u8))
}

fn is_double(ty: Type) -> Option<bool> {
    [Type::F32, Type::F64].contains(&ty).then_some(ty == Type::F64)
}

impl Decoder<'_, '_> {
    fn type_of(&self, value: Value) -> Type {
        self.function.type_of(self.module, value)
    }

    fn operand(&mut self, value: Value) -> Option<Operand> {
        width(self.type_of(value))?;
        if let Some(known) = value.as_inst().map(Operand::register).or_else(|| self.constants.get(&value).copied()) {
            return Some(known);
        }
        // An ifunc's resolver must not run before the program gets to it.
        value.as_global().is_none_or(|id| !matches!(self.module.global(id).kind, GlobalKind::IFunc(_))).then_some(())?;
        self.code.constants.push(Slot::of(&self.interpreter.constant(value).ok()?));
        Some(*self.constants.entry(value).or_insert(Operand::constant(self.code.constants.len() - 1)))
    }

    fn operands<const N: usize>(&mut self, inst: Inst) -> Option<[Operand; N]> {
        let operands = self.function.operand_array::<N>(inst).map(|value| self.operand(value));
        operands.iter().all(Option::is_some).then(|| operands.map(Option::unwrap_or_default))
    }

    fn edge(&mut self, terminator: Inst, target: Value) -> Option<u32> {
        let (function, target) = (self.function, target.as_block()?);
        let moves = function.phis(target).map(|phi| {
            function.flags(phi).is_empty().then_some(())?;
            Some((phi, self.operand(function.incoming(phi, function.block_of(terminator))?)?))
        });
        let edge = Edge { moves: moves.collect::<Option<_>>()?, first: function.first_non_phi(target)? };
        self.code.edges.push(edge);
        Some(self.code.edges.len() as u32 - 1)
    }

    fn step(&mut self, inst: Inst) -> Option<Step> {
        use Opcode::*;
        let (module, function, op) = (self.module, self.function, self.function.op(inst));
        let (nth, flags, opcode) = (|index| function.operand(inst, index), op.flags, op.opcode);
        let first_type = function.operands(inst).next().map_or(Type::VOID, |first| self.type_of(first));
        let bytes = |ty| width(ty).filter(|width| [0, 32, 48, 56].contains(&width.0)).map(|width| 8 - width.0 / 8);
        let misalignment = || (op.align().bytes() - 1) as u32;
        let promises = [MdKind::RANGE, MdKind::NONNULL, MdKind::ALIGN];
        if promises.iter().any(|&kind| function.attachment(module, inst, kind).is_some())
            || flags.intersects(Flags::NO_NANS | Flags::NO_INFS)
        {
            return None;
        }
        Some(match opcode {
            Load => Step::Load {
                pointer: self.operand(nth(0))?,
                bytes: bytes(op.ty)?,
                is_pointer: op.ty.is_ptr(),
                misalignment: misalignment(),
            },
            Store => {
                let [value, pointer] = self.operands(inst)?;
                Step::Store { value, pointer, bytes: bytes(first_type)?, misalignment: misalignment() }
            }
            Alloca => Step::Alloca {
                size: module.alloc_size(op.extra_type()).checked_mul(module.as_u64(nth(0))?)?,
                align: op.align(),
            },
            Gep | PtrAdd => self.address(inst)?,
            _ if opcode.class() == Class::IntBinary => {
                Step::Int { opcode, flags, width: width(op.ty)?, operands: self.operands(inst)? }
            }
            ICmp if flags.is_empty() => Step::Compare {
                predicate: op.int_predicate(),
                width: width(first_type)?,
                operands: self.operands(inst)?,
            },
            FAdd | FSub | FMul | FDiv => {
                Step::Float { opcode, is_double: is_double(op.ty)?, operands: self.operands(inst)? }
            }
            FNeg => Step::Float { opcode, is_double: is_double(op.ty)?, operands: [self.operand(nth(0))?; 2] },
            FCmp => Step::FloatCompare {
                predicate: op.float_predicate(),
                is_double: is_double(first_type)?,
                operands: self.operands(inst)?,
            },
            _ if opcode.is_cast() => {
                Step::Cast { opcode, flags, from: width(first_type)?, to: width(op.ty)?, value: self.operand(nth(0))? }
            }
            Select => Step::Select(self.operands(inst)?),
            Br => Step::Jump(self.edge(inst, nth(0))?),
            CondBr => Step::Branch {
                condition: self.operand(nth(0))?,
                edges: [self.edge(inst, nth(2))?, self.edge(inst, nth(1))?],
            },
            Switch => {
                let case = |(case, block): (Value, Block)| Some((module.as_u64(case)?, self.edge(inst, block.into())?));
                let (mut cases, start) =
                    (function.pairs(inst).map(case).collect::<Option<Vec<_>>>()?, self.code.cases.len() as u32);
                cases.sort_unstable();
                self.code.cases.extend(cases);
                Step::Switch {
                    value: self.operand(nth(0))?,
                    default: self.edge(inst, nth(1))?,
                    cases: start..self.code.cases.len() as u32,
                }
            }
            Intrinsic if op.intrinsic()? == terrace_ir::Intrinsic::FMulAdd && op.call_info().is_none() => {
                Step::MulAdd { is_double: is_double(op.ty)?, operands: self.operands(inst)? }
            }
            Call if op.tail_kind() != TailKind::MustTail && module.as_inline_asm(nth(0)).is_none() => {
                let &CallInfo { function_type, call_conv, attrs, .. } = module.call_info(op.call_info()?);
                let is_outside = function.direct_callee(inst).is_some_and(|id| module.global(id).is_declaration());
                (is_plain(module, attrs) && !is_outside).then_some(())?;
                let (args, start) = (
                    function.call_args(module, inst).map(|arg| self.operand(arg)).collect::<Option<Vec<_>>>()?,
                    self.code.args.len() as u32,
                );
                self.code.args.extend(args);
                Step::Call {
                    callee: self.operand(nth(0))?,
                    function_type,
                    call_conv,
                    args: start..self.code.args.len() as u32,
                }
            }
            Ret if self.code.plain_entry.is_some()
                && !function.attrs(module, AttrPlace::Function).has(Attr::NoReturn) =>
            {
                Step::Return(self.operand(function.operands(inst).next().unwrap_or(Value::FALSE))?)
            }
            _ => return None,
        })
    }

    /// Indices that could leave the object and come back are left to the reference semantics.
    fn address(&mut self, inst: Inst) -> Option<Step> {
        let (module, function, op) = (self.module, self.function, self.function.op(inst));
        let source = if op.opcode == Opcode::Gep { op.extra_type() } else { Type::I8 };
        let is_narrow = |index| module.as_i64(index).is_none_or(|index| i32::try_from(index).is_ok());
        let is_plain =
            function.operands(inst).all(|operand| width(self.type_of(operand)).is_some() && is_narrow(operand));
        (is_plain && module.alloc_size(source) < 1 << 31).then_some(())?;
        let (mut offset, mut scaled) = (0i32, None);
        for step in module.gep_steps(source, function.operands(inst).skip(1)) {
            match step {
                GepStep::Bytes(bytes) if offset == 0 || offset > 0 && bytes >= 0 => {
                    offset = offset.checked_add(bytes.try_into().ok()?)?
                }
                GepStep::Scaled { index, stride } if scaled.is_none() => {
                    scaled = Some((index, stride.try_into().ok()?))
                }
                _ => return None,
            }
        }
        let (index, stride) = scaled.unwrap_or((Value::FALSE, 0));
        let (base, index_width) = (self.operand(function.operand(inst, 0))?, width(self.type_of(index))?);
        Some(Step::Address { base, offset, index: self.operand(index)?, index_width, stride, flags: op.flags })
    }
}
