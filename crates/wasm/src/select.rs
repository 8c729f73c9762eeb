//! Turns legal IR into a [`Graph`] of WebAssembly instructions, first to last.
//!
//! Every instruction gets its nodes, and a pattern simply looks through those that it covers; what is then unused is
//! dropped later. An `i1` is always 0 or 1. An `i8` or `i16` has unspecified upper bits unless [`Clean`] says otherwise.

mod calls;
mod conditions;
mod frame;
mod memory;
mod numbers;

use crate::code::{LATE_CONSTANT, Span, Target};
use crate::graph::{BlockData, Exit, Graph, Input, Node, NodeData, Resumption, Role};
use crate::lower::Lowering;
use crate::recipes::{self, Recipe};
use crate::setjmp::Landing;
use crate::types::{Kind, Signatures};
use std::cell::OnceCell;
use terrace_codegen::Low;
use terrace_codegen::module::Image;
use terrace_ir::*;
use terrace_support::graph::Lists;
use terrace_support::{Diagnostic, HashMap, IdVec, Result, SmallVec};
use wasm_encoder::{Ieee32, Ieee64, Instruction};

pub struct Setup<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub lowering: &'a Lowering,
    pub signatures: &'a Signatures,
    /// Those of the legal parameters.
    pub attrs: AttrListId,
    pub optimize: bool,
    pub landing: Option<Landing>,
    pub canary: Option<Inst>,
}

bitflags::bitflags! {
    /// What the bits above a narrow integer are known to be.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    struct Clean: u8 {
        const ZEROS = 1;
        const SIGNS = 2;
    }
}

#[derive(Clone, Copy)]
enum Held {
    Nothing,
    Node(Node, Clean),
    /// This far from the start of the frame. The sum is made again at each use.
    InFrame(i32),
}

struct Selector<'a> {
    module: &'a Module,
    function: &'a Function,
    setup: &'a Setup<'a>,
    graph: Graph,
    values: IdVec<Inst, Held>,
    /// The graph's number for each block of the IR.
    numbers: IdVec<Block, Block>,
    block: Block,
    /// The extensions that this block has made.
    extensions: HashMap<(Inst, Clean), Node>,
    /// For a value that a call has given back, the call's result and block.
    returned: HashMap<Inst, (Node, Block)>,
    dominators: OnceCell<DomTree>,
    frame: frame::Frame,
    /// The first thing met that WebAssembly cannot hold.
    refusal: Option<Diagnostic>,
}

pub fn select(setup: Setup) -> Result<Graph> {
    let (module, function) = (setup.module, setup.function);
    let order = function.reverse_postorder();
    let mut numbers = IdVec::filled(Block::NONE, function.block_capacity());
    order.iter().zip(0..).for_each(|(&block, number)| numbers[block] = Block(number));
    let mut cx = Selector {
        module,
        function,
        setup: &setup,
        graph: Graph::default(),
        values: IdVec::filled(Held::Nothing, function.inst_capacity()),
        numbers,
        block: Function::ENTRY,
        extensions: HashMap::default(),
        returned: HashMap::default(),
        dominators: OnceCell::new(),
        frame: frame::Frame::default(),
        refusal: None,
    };
    cx.graph.nodes.raw.reserve(2 * function.inst_capacity());
    cx.graph.code.bytes.reserve(4 * function.inst_capacity());

    let phis = order.iter().flat_map(|&block| function.phis(block));
    let pairs: Vec<_> =
        phis.flat_map(|phi| function.pairs(phi).map(move |(value, from)| (from.0, (phi, value)))).collect();
    let leaving = Lists::group(function.block_capacity(), &pairs);
    for &block in &order {
        let (first_node, first_input) = (cx.graph.nodes.len() as u32, cx.graph.inputs.len());
        cx.block = block;
        cx.extensions.clear();
        if block == Function::ENTRY {
            cx.take_params();
            cx.open_frame(&order)?;
        }
        let last = function.terminator(block);
        for inst in function.insts(block).take_while(|&inst| inst != last) {
            cx.values[inst] = cx.instruction(inst)?;
        }
        cx.pass_to_phis(leaving.of(block.0 as usize));
        let exit = cx.exit(last)?;
        let (nodes, inputs) = (first_node..cx.graph.nodes.len() as u32, first_input..cx.graph.inputs.len());
        cx.graph.blocks.push(BlockData { nodes, inputs, exit });
    }
    // Until now an input has named its phi by the IR's number.
    for input in &mut cx.graph.inputs {
        let Held::Node(phi, _) = cx.values[Inst(input.phi.0)] else { unreachable!("each phi has a node") };
        input.phi = phi;
    }
    cx.refusal.map_or(Ok(cx.graph), Err)
}

impl Selector<'_> {
    #[inline]
    fn type_of(&self, value: Value) -> Type {
        self.function.type_of(self.module, value)
    }

    #[inline]
    fn kind(&mut self, ty: Type) -> Kind {
        Kind::of(ty).unwrap_or_else(|refusal| {
            self.refusal.get_or_insert(refusal);
            Kind::I32
        })
    }

    #[inline]
    fn add(&mut self, role: Role, kind: Option<Kind>, args: &[Node], code: Span) -> Node {
        let start = self.graph.arg_pool.len() as u32;
        self.graph.arg_pool.extend_from_slice(args);
        self.graph.nodes.push(NodeData { code, args: (start, start + args.len() as u32), kind, role })
    }

    #[inline]
    fn encode(&mut self, instructions: &[Instruction]) -> Span {
        self.graph.code.record(|code| code.extend(instructions))
    }

    fn encode_late(&mut self, instruction: &Instruction, target: Target) -> Span {
        self.graph.code.record(|code| code.push_late(instruction, target))
    }

    #[inline]
    fn pure(&mut self, kind: Kind, args: &[Node], instructions: &[Instruction]) -> Node {
        let code = self.encode(instructions);
        self.add(if args.is_empty() { Role::Constant } else { Role::Pure }, Some(kind), args, code)
    }

    fn effect(&mut self, args: &[Node], instructions: &[Instruction]) -> Node {
        let code = self.encode(instructions);
        self.add(Role::Write, None, args, code)
    }

    fn int(&mut self, value: i32) -> Node {
        self.pure(Kind::I32, &[], &[Instruction::I32Const(value)])
    }

    fn number(&mut self, kind: Kind, bits: i128) -> Node {
        let instruction = match kind {
            Kind::I32 => Instruction::I32Const(bits as i32),
            Kind::I64 => Instruction::I64Const(bits as i64),
            Kind::F32 => Instruction::F32Const(Ieee32::new(bits as u32)),
            Kind::F64 => Instruction::F64Const(Ieee64::new(bits as u64)),
            Kind::V128 => Instruction::V128Const(bits),
        };
        self.pure(kind, &[], &[instruction])
    }

    fn constant(&mut self, value: Value) -> Node {
        let (module, ty) = (self.module, self.module.type_of(value));
        let kind = self.kind(ty);
        if let Some(number) = module.as_i64(value) {
            return self.number(kind, if ty == Type::I1 { number & 1 } else { number }.into());
        }
        let (base, offset) = module.split_offset(value);
        let target = match module.constant_kind(base) {
            None if let Some(global) = base.as_global() => Target::Address(global, offset as i32),
            Some(&(ConstantKind::NoCfi(global) | ConstantKind::DsoLocalEquivalent(global))) => {
                Target::Address(global, 0)
            }
            Some(&ConstantKind::BlockAddress(function, tag)) => Target::Block(function, tag),
            _ => {
                let Some(bytes) = Image::plain_bytes(module, &crate::object::NoAddresses, value) else {
                    self.refusal
                        .get_or_insert(Diagnostic::unsupported(format!("this constant of type `{ty}` in WebAssembly")));
                    return self.number(kind, 0);
                };
                return self.number(kind, bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | i128::from(byte)));
            }
        };
        let code = self.encode_late(&Instruction::I32Const(LATE_CONSTANT), target);
        self.add(Role::Constant, Some(Kind::I32), &[], code)
    }

    #[inline]
    fn value(&mut self, value: Value) -> Node {
        let Some(inst) = value.as_inst() else { return self.constant(value) };
        if !self.returned.is_empty()
            && let Some(&(result, block)) = self.returned.get(&inst)
            && (block == self.block
                || self.dominators.get_or_init(|| DomTree::new(&Cfg::new(self.function))).dominates(block, self.block))
        {
            return result;
        }
        match self.values[inst] {
            Held::Node(node, _) => node,
            Held::InFrame(offset) => self.frame_address(offset),
            Held::Nothing => unreachable!("a value is selected before its uses"),
        }
    }

    fn operands(&mut self, operands: impl IntoIterator<Item = Value>) -> SmallVec<[Node; 8]> {
        operands.into_iter().map(|operand| self.value(operand)).collect()
    }

    fn follow(&mut self, recipe: &Recipe, ty: Type) -> Node {
        let (args, kind) = (self.operands(recipe.operands.iter().copied()), self.kind(ty));
        if recipe.code.is_empty() { args[0] } else { self.pure(kind, &args, &recipe.code) }
    }

    fn instruction(&mut self, inst: Inst) -> Result<Held> {
        let (function, op) = (self.function, self.function.op(inst));
        let source = || function.operands(inst).next().map_or(op.ty, |operand| self.type_of(operand));
        let node = match op.opcode {
            Opcode::Phi => {
                let kind = self.kind(op.ty);
                return Ok(Held::Node(
                    self.add(Role::Given, Some(kind), &[], Span::default()),
                    self.cleanliness_of_phi(inst),
                ));
            }
            Opcode::Load => return Ok(self.load(inst, op)),
            Opcode::Store => self.store(inst, op),
            Opcode::PtrAdd => return Ok(self.offset_pointer(inst)),
            Opcode::Alloca => return Ok(self.allocate(inst)),
            Opcode::Call => return self.call(inst, op),
            Opcode::Fence => return Ok(Held::Nothing),
            // Of a call that gives a struct of one field.
            Opcode::ExtractValue => {
                return Ok(function.operand(inst, 0).as_inst().map_or(Held::Nothing, |call| self.values[call]));
            }
            Opcode::Freeze => return Ok(self.freeze(inst, op.ty)),
            Opcode::BitCast => self.reinterpret(function.operand(inst, 0), op.ty),
            Opcode::Select => return Ok(self.choose(inst, op.ty)),
            Opcode::Low if Low::of(op) == Some(Low::Pack) => return Ok(Held::Nothing),
            Opcode::Low if Low::of(op) == Some(Low::Target) => self.move_block(inst, op),
            _ if op.ty.is_vector() || source().is_vector() => {
                let recipe = recipes::for_vector(self.module, function, inst).expect("a legal operation has a recipe");
                let clean = if op.opcode == Opcode::ExtractElement { Clean::ZEROS } else { Clean::empty() };
                return Ok(Held::Node(self.follow(&recipe, op.ty), clean));
            }
            Opcode::Intrinsic => return self.intrinsic(inst, op),
            Opcode::ICmp | Opcode::FCmp => return Ok(Held::Node(self.compare(inst, op), Clean::ZEROS)),
            _ => return self.arithmetic(inst, op),
        };
        Ok(Held::Node(node, Clean::empty()))
    }

    /// A narrow phi is kept clean if that is likely to cost nothing.
    fn cleanliness_of_phi(&self, phi: Inst) -> Clean {
        let is_free = |value: Value| {
            value
                .as_inst()
                .is_none_or(|inst| matches!(self.function.opcode(inst), Opcode::Load | Opcode::ZExt | Opcode::Phi))
        };
        match self.function.ty(phi) {
            Type::I1 => Clean::ZEROS,
            Type::I8 | Type::I16
                if self.function.operand_count(phi) <= 16 && self.function.pairs(phi).all(|pair| is_free(pair.0)) =>
            {
                Clean::ZEROS
            }
            _ => Clean::empty(),
        }
    }

    fn pass_to_phis(&mut self, inputs: &[(Inst, Value)]) {
        for same in inputs.chunk_by(|one, other| one.0 == other.0) {
            let (phi, value) = same[0];
            // Whatever the local holds will do, unless its upper bits are promised.
            let clean = self.cleanliness_of_phi(phi);
            if clean.is_empty() && self.module.is_undef_or_poison(value) {
                continue;
            }
            let value = self.extended(value, clean);
            let (from, to) = (self.numbers[self.block], self.numbers[self.function.block_of(phi)]);
            self.graph.inputs.push(Input { from, to, phi: Node(phi.0), value });
        }
    }

    fn exit(&mut self, last: Inst) -> Result<Exit> {
        let (function, op) = (self.function, self.function.op(last));
        let target = |cx: &Self, index| cx.numbers[function.operand(last, index).as_block().expect("a branch target")];
        Ok(match op.opcode {
            Opcode::Br => {
                if let Some(landing) = self.setup.landing.as_ref().filter(|_| self.block == Function::ENTRY) {
                    // A `setjmp` that cannot be reached never gives its label, so any block can stand for its own.
                    let points = landing
                        .points
                        .iter()
                        .map(|&point| self.numbers[point].some().unwrap_or(target(self, 0)))
                        .collect();
                    let (state, test) = (self.value(landing.state.into()), self.declared_callee(landing.test)?.0);
                    self.graph.resumption = Some(Resumption { points, state, test });
                }
                Exit::Jump(target(self, 0))
            }
            Opcode::CondBr => {
                let [holds, fails] = self.branch_on(function.operand(last, 0));
                Exit::Branch([(holds, target(self, 1)), (fails, target(self, 2))])
            }
            Opcode::Switch => {
                let index = self.value(function.operand(last, 0));
                self.effect(&[index], &[]);
                let mut targets = vec![target(self, 1); op.extra as usize + 1];
                for (case, block) in function.pairs(last) {
                    targets[self.module.as_u64(case).expect("a table's cases count from 0") as usize] =
                        self.numbers[block];
                }
                Exit::Table(targets)
            }
            Opcode::Ret => self.leave(last),
            Opcode::Unreachable => {
                self.effect(&[], &[Instruction::Unreachable]);
                Exit::Stop
            }
            _ => return Err(unsupported(op)),
        })
    }
}

fn unsupported(op: Op) -> Diagnostic {
    Diagnostic::unsupported(format!("`{}` of type `{}` in WebAssembly", op.opcode.keyword(), op.ty))
}
