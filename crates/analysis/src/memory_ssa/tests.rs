//! Random edits through the updater, each followed by the verifier and a comparison with a fresh build.

use super::*;
use fastrand::Rng;
use terrace_ir::*;

struct Editor<'a> {
    module: &'a Module,
    function: Function,
    random: Rng,
    /// Two stack slots, which a store may let escape, and an argument.
    pointers: Vec<Value>,
}

impl Editor<'_> {
    fn block(&mut self) -> Block {
        self.random.choice(self.function.blocks().skip(1).collect::<Vec<_>>()).unwrap()
    }

    fn place(&mut self) -> Inst {
        let block = self.block();
        self.random.choice(self.function.insts(block).collect::<Vec<_>>()).unwrap()
    }

    fn accesses(&self, blocks: impl Iterator<Item = Block>) -> Vec<Inst> {
        let insts = blocks.flat_map(|block| self.function.insts(block));
        insts.filter(|&inst| matches!(self.function.opcode(inst), Opcode::Load | Opcode::Store)).collect()
    }

    fn add_access(&mut self) -> Inst {
        let (place, pointer) = (self.place(), self.pointers[self.random.usize(..3)]);
        let mut builder = Builder::before(self.module, &mut self.function, place);
        match self.random.u8(..12) {
            0 => builder.store(self.pointers[0], pointer, Align::ONE),
            1..6 => builder.store(self.module.int(Type::I32, 1), pointer, Align::ONE),
            _ => builder.load(Type::I32, pointer, Align::ONE).as_inst().unwrap(),
        }
    }

    /// Replaces the edges out of `block`.
    fn rewire(&mut self, block: Block) {
        let targets = [self.block(), self.block()];
        self.function.last_inst(block).into_iter().for_each(|old| self.function.delete(old));
        let mut builder = Builder::at(self.module, &mut self.function, Position::End(block));
        match self.random.u8(..8) {
            0 => builder.ret(None),
            1 | 2 => builder.br(targets[0]),
            _ => builder.cond_br(Inst(0).into(), targets[0], targets[1]),
        };
    }

    /// Returns the older block that has lost instructions, if any.
    fn edit_graph(&mut self) -> Option<Block> {
        let block = self.block();
        match self.random.u8(..5) {
            0 => {
                let first = self.place();
                let head = self.function.block_of(first);
                let tail = self.function.split_block(first);
                Builder::at(self.module, &mut self.function, Position::End(head)).br(tail);
                return Some(head);
            }
            1 => {
                let target = self.function.successors(block).next()?;
                self.function.split_edge(block, target);
            }
            2 => {
                let copy = self.function.add_block();
                for inst in self.function.insts(block).collect::<Vec<_>>() {
                    let operands: Vec<_> = self.function.operands(inst).collect();
                    self.function.append(copy, self.function.op(inst), &operands);
                }
                let source = self.block();
                let redirect = |operand: Value| if operand.as_block().is_some() { copy.into() } else { operand };
                self.function.map_operands(self.function.terminator(source), redirect);
            }
            _ => self.rewire(block),
        }
        None
    }

    fn edit(&mut self, memory: &mut MemorySsa) {
        let (module, cfg) = (self.module, Cfg::new(&self.function));
        let position = Position::Before(self.place());
        match (self.random.u8(..7), self.random.choice(self.accesses(self.function.blocks()))) {
            (0, Some(inst)) => {
                memory.remove(&self.function, &cfg, inst);
                self.function.delete(inst);
            }
            (1, Some(inst)) if !matches!(position, Position::Before(place) if place == inst) => {
                memory.move_to(module, &mut self.function, &cfg, inst, position);
            }
            (2, Some(inst)) => _ = memory.clone_to(module, &mut self.function, &cfg, inst, position),
            (3 | 4, _) => {
                let edited: Vec<_> = (0..self.random.u8(1..4)).filter_map(|_| self.edit_graph()).collect();
                memory.update_graph(module, &self.function, &Cfg::new(&self.function), &edited);
            }
            _ => {
                let inst = self.add_access();
                memory.insert(module, &self.function, &cfg, inst);
            }
        }
    }

    /// All that `memory` says, without the numbers of its versions. Asking fills the walker's cache.
    fn describe(&self, memory: &mut MemorySsa, cfg: &Cfg) -> Vec<(Option<Inst>, Option<Block>)> {
        let mut versions: Vec<_> =
            cfg.order().iter().flat_map(|&block| [memory.at_start(block), memory.at_end(block)]).collect();
        for inst in self.accesses(cfg.order().iter().copied()) {
            versions.extend([memory.before(inst), memory.after(inst)]);
            versions.push(memory.clobber_of(self.module, &self.function, inst));
        }
        versions.into_iter().map(|version| (memory.writer(version), memory.merging_block(version))).collect()
    }
}

#[test]
fn updates_match_a_fresh_build() {
    let module = Module::default();
    let params = [Type::I1, Type::PTR];
    let id = module.declare_function("edited", module.make_function_type(Type::VOID, &params, false));
    let mut merges = 0;
    for seed in 0..200 {
        let mut function = Function::new(id, &params);
        let blocks = [(); 5].map(|()| function.add_block());
        let mut builder = Builder::at(&module, &mut function, Position::End(Function::ENTRY));
        builder.br(blocks[0]);
        let pointers =
            vec![builder.stack_slot(Type::PTR, Align::ONE), builder.stack_slot(Type::PTR, Align::ONE), Inst(1).into()];
        let mut editor = Editor { module: &module, function, random: Rng::with_seed(seed), pointers };
        blocks.into_iter().for_each(|block| editor.rewire(block));
        let build = |function: &Function| MemorySsa::new(&module, function, &Cfg::new(function), Aliases::default());
        let mut memory = build(&editor.function);
        for step in 0..60 {
            editor.edit(&mut memory);
            let cfg = Cfg::new(&editor.function);
            assert_eq!(memory.verify(&module, &editor.function, &cfg), Ok(()), "seed {seed}, step {step}");
            let fresh = editor.describe(&mut build(&editor.function), &cfg);
            assert_eq!(editor.describe(&mut memory, &cfg), fresh, "seed {seed}, step {step}");
            merges += fresh.iter().filter(|(_, merge)| merge.is_some()).count();
        }
    }
    assert!(merges > 10_000, "the graphs are too plain: {merges} merges");
}
