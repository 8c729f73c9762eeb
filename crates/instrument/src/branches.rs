//! Branches to added code. They are put off until the function has been walked, so that its graph stays as analysed.

use terrace_ir::*;

const RARE_WEIGHTS: [u64; 2] = [1, (1 << 20) - 1];

/// Fills the block that runs if the condition holds, and ends it. It gets the block where the program goes on.
type Arm<'a> = Box<dyn FnOnce(&mut Builder, Block) + 'a>;

#[derive(Default)]
pub struct Branches<'a> {
    /// The marker at which to branch, whether that is rare, and what to do.
    waiting: Vec<(Inst, bool, Arm<'a>)>,
}

impl<'a> Branches<'a> {
    /// At the builder's place, leaves the usual path if `condition` holds.
    pub fn rarely(&mut self, b: &mut Builder, condition: Value, arm: impl FnOnce(&mut Builder, Block) + 'a) {
        self.add(b, condition, true, Box::new(arm));
    }

    pub fn when(&mut self, b: &mut Builder, condition: Value, arm: impl FnOnce(&mut Builder, Block) + 'a) {
        self.add(b, condition, false, Box::new(arm));
    }

    fn add(&mut self, b: &mut Builder, condition: Value, is_rare: bool, arm: Arm<'a>) {
        if condition != Value::bool(false) {
            self.waiting.push((b.emit(Op::new(Opcode::Freeze, Type::I1), &[condition]), is_rare, arm));
        }
    }

    /// The last one first, so that each instruction moves to a new block only once.
    pub fn finish(self, b: &mut Builder) {
        for (marker, is_rare, arm) in self.waiting.into_iter().rev() {
            let (head, condition) = (b.function.block_of(marker), b.function.operand(marker, 0));
            let (next, taken) = (b.function.split_block(marker), b.function.add_block());
            (b.position, b.loc) = (Position::End(head), b.function.loc(marker));
            b.function.delete(marker);
            let branch = b.cond_br(condition, taken, next);
            b.position = Position::End(taken);
            arm(b, next);
            // A path that stops the program is known to be rare without being told.
            if is_rare && b.function.opcode(b.function.terminator(taken)) != Opcode::Unreachable {
                b.function.set_branch_weights(b.module, branch, &RARE_WEIGHTS);
            }
        }
    }
}

/// In an arm: goes on with the program unless `condition` holds.
pub fn leave_unless(b: &mut Builder, condition: Value, next: Block) {
    let rest = b.function.add_block();
    b.cond_br(condition, rest, next);
    b.position = Position::End(rest);
}

/// Ends an arm that has made a report.
pub fn stop_or_go_on(b: &mut Builder, recovers: bool, next: Block) {
    if recovers {
        b.br(next)
    } else {
        b.unreachable()
    };
}
