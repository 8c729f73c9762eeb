//! Random functions on a machine with few registers, each allocation proved by the checker.

use crate::*;
use fastrand::Rng;
use terrace_support::graph::{Cfg, DomTree, Lists};

const ALL: RegSet = RegSet(0b111111);
const CALLEE_SAVED: RegSet = RegSet(0b110000);

struct SmallMachine;

impl Rules for SmallMachine {
    fn callee_saved(&self) -> RegSet {
        CALLEE_SAVED
    }

    fn can_fold(&self, _: &MachineFunction, inst: MInst, operand: usize) -> bool {
        (inst.0 as usize + operand).is_multiple_of(3)
    }

    fn is_in_memory(&self, recipe: Recipe, _: u8) -> bool {
        recipe.0 == 0
    }

    fn can_store(&self, recipe: Recipe) -> bool {
        recipe.0 == 1
    }
}

struct Generator {
    rng: Rng,
    function: MachineFunction,
}

impl Generator {
    fn fresh(&mut self, recipe: Recipe) -> Reg {
        self.function.regs.push(VirtualReg { recipe, ..VirtualReg::new(ALL, 8) })
    }

    fn pick(&mut self, available: &[Reg]) -> Reg {
        available[self.rng.usize(..available.len())]
    }

    fn emit(&mut self, opcode: u16, operands: &[Operand]) {
        let (first_operand, operand_count) = (self.function.operands.len() as u32, operands.len() as u32);
        self.function.operands.extend(operands);
        let traits = if opcode == 1 { Traits::RETURNS } else { Traits::empty() };
        self.function.insts.push(InstData { opcode, traits, variant: 0, first_operand, operand_count, loc: 0 });
    }

    /// Emits a few instructions, and returns the register that they define.
    fn statement(&mut self, available: &[Reg]) -> Reg {
        let (read, def) = (|reg| Operand::read(reg, 8), |reg| Operand::def(reg, 8));
        let kind = if available.is_empty() { 0 } else { self.rng.u8(..7) };
        let recipe = if kind == 0 { Recipe(self.rng.u32(..3)) } else { Recipe::NONE };
        let result = self.fresh(recipe);
        if kind == 0 {
            self.emit(opcodes::COPY, &[def(result), Operand::Constant { recipe, size: 8 }]);
            return result;
        }
        let (left, right) = (self.pick(available), self.pick(available));
        match kind {
            1 | 2 => self.emit(0, &[def(result), read(left), read(right)]),
            3 => self.emit(0, &[Operand::Reg { reg: result, role: Role::EarlyDef, size: 8 }, read(left), read(right)]),
            4 | 5 => {
                self.emit(opcodes::COPY, &[def(result), read(left)]);
                self.emit(0, &[Operand::tied(result, 8), read(right)]);
            }
            _ => {
                let clobbers = self.function.clobber(ALL - CALLEE_SAVED);
                self.emit(opcodes::COPY, &[def(Reg(1)), read(left)]);
                self.emit(0, &[read(right), Operand::read(Reg(1), 0), Operand::def(Reg(0), 0), clobbers]);
                self.emit(opcodes::COPY, &[def(result), read(Reg(0))]);
            }
        }
        result
    }
}

fn generate(seed: u64, block_count: u32) -> MachineFunction {
    let mut generator = Generator { rng: Rng::with_seed(seed), function: MachineFunction::default() };
    let mut graph = Lists::<MBlock>::default();
    for block in 0..block_count {
        let other = Some(MBlock(if generator.rng.u8(..4) == 0 {
            (block + 2).min(block_count - 1)
        } else {
            generator.rng.u32(1..block_count)
        }))
        .filter(|other| other.0 != block + 1 && generator.rng.bool());
        // A block may return early if the one before it can skip it.
        let returns =
            block + 1 == block_count || block > 0 && graph.of(block as usize - 1).contains(&MBlock(block + 1));
        graph.push([MBlock(block + 1)].into_iter().chain(other).filter(|_| !returns));
    }
    let tree = DomTree::new(&Cfg::new(&graph));
    let phis: Vec<Vec<Reg>> = (0..block_count)
        .map(|block| (0..generator.rng.u32(..=block.min(4))).map(|_| generator.fresh(Recipe::NONE)).collect())
        .collect();
    let mut defined: Vec<Vec<Reg>> = Vec::new();
    for block in (0..block_count).map(MBlock) {
        let mut available = tree.parent(block).map_or(Vec::new(), |parent| defined[parent.0 as usize].clone());
        available.extend(&phis[block.0 as usize]);
        let (first_inst, first_edge) = (generator.function.insts.len() as u32, generator.function.edges.len() as u32);
        for _ in 0..generator.rng.u32(u32::from(block.0 == 0)..6) {
            available.push(generator.statement(&available));
        }
        let successors = graph.of(block.0 as usize);
        let returned = generator.pick(&available);
        match successors.len() {
            0 => generator.emit(1, &[Operand::read(returned, 8)]),
            1 => generator.emit(opcodes::JUMP, &[]),
            _ => generator.emit(opcodes::BRANCH, &[Operand::Imm(0)]),
        }
        let frequency = 2f32.powi(generator.rng.i32(-3..6));
        for &to in successors {
            let first = generator.function.copies.len() as u32;
            for &phi in &phis[to.0 as usize] {
                let from = match generator.rng.u8(..8) {
                    0 => None,
                    1 => Some(Place::Recipe(Recipe(generator.rng.u32(..3)))),
                    _ => Some(Place::Reg(generator.pick(&available))),
                };
                generator.function.copies.push(EdgeCopy { to: phi, from });
            }
            let copies = first..generator.function.copies.len() as u32;
            generator.function.edges.push(Edge { from: block, to, frequency: frequency * generator.rng.f32(), copies });
        }
        let function = &mut generator.function;
        let (insts, edges) = (first_inst..function.insts.len() as u32, first_edge..function.edges.len() as u32);
        function.blocks.push(MachineBlock { insts, edges, frequency });
        defined.push(available);
    }
    generator.function
}

#[test]
fn random_allocations_pass_the_checker() {
    for seed in 0..1200 {
        let original = MachineFunction { is_for_one_pass: seed >= 600, ..generate(seed, 2 + seed as u32 % 17) };
        let mut function = original.clone();
        let code = allocate(&mut function, &SmallMachine).expect("three operands fit in six registers");
        assert_eq!(check(&original, &function, &code), Ok(()), "seed {seed}");
    }
}

#[test]
fn the_checker_notices_a_missing_move() {
    let noticed = (0..40).filter(|&seed| {
        let original = generate(seed, 12);
        let mut function = original.clone();
        let mut code = allocate(&mut function, &SmallMachine).expect("three operands fit in six registers");
        let is_load = |step: &&mut Step| matches!(step, Step::Move(Move { from: Place::Slot(_), .. }));
        let nothing = Move { from: Place::Reg(Reg(9)), to: Place::Reg(Reg(8)), size: 8 };
        code.steps.iter_mut().filter(is_load).for_each(|step| *step = Step::Move(nothing));
        check(&original, &function, &code).is_err()
    });
    assert!(noticed.count() >= 35);
}
