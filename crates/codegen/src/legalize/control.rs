//! Branches and loops in the place of one instruction.

use super::*;

impl Legalizer<'_> {
    /// Builds `if condition { body }` before the builder's instruction.
    pub fn build_if(&mut self, condition: Value, body: impl FnOnce(&mut Builder)) {
        let (before, resume) = (self.b.block(), self.b.position);
        let Position::Before(rest) = resume else { unreachable!("the builder stands before an instruction") };
        let (inside, after) = (self.b.function.add_block(), self.split_off(rest));
        self.b.position = Position::End(before);
        self.b.cond_br(condition, inside, after);
        self.b.position = Position::End(inside);
        body(&mut self.b);
        self.b.br(after);
        self.b.position = resume;
    }

    /// Builds `loop { state = step(state) }` before the builder's instruction. `step` gives the next state and whether
    /// to go round again; the last state is the result.
    pub fn build_loop<const N: usize>(
        &mut self,
        initial: [Value; N],
        step: impl FnOnce(&mut Builder, [Value; N]) -> ([Value; N], Value),
    ) -> [Value; N] {
        let (before, resume) = (self.b.block(), self.b.position);
        let Position::Before(rest) = resume else { unreachable!("the builder stands before an instruction") };
        let (body, after) = (self.b.function.add_block(), self.split_off(rest));
        self.b.position = Position::End(before);
        self.b.br(body);
        self.b.position = Position::End(body);
        let phis = initial.map(|value| self.b.phi(self.b.type_of(value), &[(value, before)]));
        let (next, again) = step(&mut self.b, phis.map(Value::from));
        self.b.cond_br(again, body, after);
        phis.into_iter().zip(next).for_each(|(phi, value)| self.b.function.push_pair(phi, value, body));
        self.b.position = resume;
        next
    }

    /// Moves `first` and the rest of its block to a new one. A long rest goes to a chain of short blocks, so that the
    /// next split need not move it all again.
    fn split_off(&mut self, first: Inst) -> Block {
        const SHORT: usize = 64;
        let function = &mut *self.b.function;
        let starts: Vec<Inst> = std::iter::successors(Some(first), |&inst| function.next_inst(inst))
            .step_by(SHORT)
            .filter(|&inst| inst == first || function.opcode(inst) != Opcode::Ret)
            .collect();
        let blocks: Vec<Block> = starts.iter().map(|_| function.add_block()).collect();
        for (index, (&start, &block)) in starts.iter().zip(&blocks).enumerate().rev() {
            function.move_tail(start, block);
            if let Some(&next) = blocks.get(index + 1) {
                function.add(Position::End(block), Op::new(Opcode::Br, Type::VOID), &[next.into()]);
            }
        }
        blocks[0]
    }
}
