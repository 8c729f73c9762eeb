//! Turns the locations of a function's instructions into line rows, and into the ranges of its scopes.

use super::FunctionDebug;
use crate::module::ModuleEmitter;
use terrace_ir::{Function, Loc};
use terrace_mc::{Label, Line, LineFlags, Stream};

impl FunctionDebug {
    /// A label at the current position. It is the last one again if no code has come since, so that an empty range
    /// can be told and left out.
    #[inline]
    pub(super) fn here(&mut self, stream: &mut Stream) -> Label {
        if self.latest.0 != stream.progress() {
            self.latest = (stream.progress(), stream.here());
        }
        self.latest.1
    }

    /// Notes that the code has come to the next of the moments by which variables' stays are counted.
    #[inline]
    pub fn reach(&mut self, stream: &mut Stream, moment: u32) {
        if self.moments.len() <= moment as usize {
            let here = self.here(stream);
            self.moments.resize(moment as usize + 1, here);
        }
    }

    pub fn locate(
        &mut self,
        emitter: &ModuleEmitter,
        stream: &mut Stream,
        function: &Function,
        loc: Loc,
        flags: LineFlags,
    ) {
        self.pending |= flags;
        let Some(&location) =
            function.location(loc).filter(|&&location| location != self.last || !self.pending.is_empty())
        else {
            return;
        };
        let mut row = Line { line: location.line, column: location.column, flags: LineFlags::empty(), ..self.last_row };
        if (location.scope, location.inlined_at) != (self.last.scope, self.last.inlined_at) {
            row.file = self.files.of(emitter, location.scope);
            let scope = self.scopes.of_loc(emitter.module(), function, loc).unwrap_or(self.current);
            if scope != self.current {
                let here = self.here(stream);
                self.scopes.go(std::mem::replace(&mut self.current, scope), scope, here);
            }
        }
        self.last = location;
        let starts_line = (row.file, row.line) != (self.last_row.file, self.last_row.line);
        if row.line != 0 {
            row.flags = std::mem::take(&mut self.pending);
            row.flags.set(LineFlags::STATEMENT, starts_line || !row.flags.is_empty());
        }
        if starts_line || row.column != self.last_row.column || !row.flags.is_empty() {
            stream.line(row);
            self.last_row = row;
        }
    }
}
