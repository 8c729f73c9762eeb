//! Who uses each value: a dense index, built in one sweep by the passes that need it.

use super::Function;
use crate::Inst;

/// A snapshot of a function's uses. It does not follow later edits.
pub struct Users {
    /// The users of instruction `i` are at `starts[i]..starts[i + 1]`.
    starts: Vec<u32>,
    users: Vec<Inst>,
}

impl Users {
    pub fn new(function: &Function) -> Self {
        // Each start is first stored one place up, and moves to its value as the users before it are filled in.
        let mut starts = Vec::with_capacity(function.inst_capacity() + 1);
        starts.push(0);
        let mut total = 0;
        for &count in &function.use_counts.raw {
            starts.push(total);
            total += count;
        }
        let mut users = vec![Inst::NONE; total as usize];
        for user in function.all_insts() {
            for operand in function.operands(user).filter_map(|operand| operand.as_inst()) {
                let next = &mut starts[operand.0 as usize + 1];
                users[*next as usize] = user;
                *next += 1;
            }
        }
        Self { starts, users }
    }

    /// In layout order, once for each use. An instruction that is newer than the index has none.
    #[inline]
    pub fn of(&self, inst: Inst) -> &[Inst] {
        match self.starts.get(inst.0 as usize..inst.0 as usize + 2) {
            Some(&[start, end]) => &self.users[start as usize..end as usize],
            _ => &[],
        }
    }
}
