//! Directives for the unwind and line tables.

use super::{Cursor, InstructionSet, Parser};
use crate::{Cfi, Error, Line, LineFlags, Result};

impl Parser<'_, '_> {
    pub(super) fn frame_directive(
        &mut self,
        name: &str,
        cursor: &mut Cursor,
        set: &dyn InstructionSet,
    ) -> Result<bool> {
        match name {
            ".cfi_startproc" => {
                self.stream.start_frame();
                if cursor.eat_word("simple") {
                    self.stream.cfi(Cfi::NoInitialState);
                }
            }
            ".cfi_endproc" => self.stream.end_frame(),
            // Debuggers read `.eh_frame` as well as they do `.debug_frame`.
            ".cfi_sections" => self.list(cursor, |_, cursor| cursor.name().map(drop))?,
            ".cfi_escape" => self.list(cursor, |parser, cursor| {
                parser.number(cursor).map(|byte| parser.stream.cfi(Cfi::Escape(byte as u8)))
            })?,
            ".cfi_personality" | ".cfi_lsda" => {
                let encoding = self.bounded(cursor, "a pointer encoding")?;
                if encoding != gimli::DW_EH_PE_omit.0 {
                    cursor.expect(b',')?;
                    let symbol = self.symbol(cursor)?;
                    let is_lsda = name == ".cfi_lsda";
                    self.stream.cfi(if is_lsda {
                        Cfi::Lsda(encoding, symbol.into())
                    } else {
                        Cfi::Personality(encoding, symbol)
                    });
                }
            }
            ".file" => self.file(cursor)?,
            ".loc" => self.location(cursor)?,
            _ => {
                let Some(cfi) = self.state_change(name, cursor, set)? else { return Ok(false) };
                self.stream.cfi(cfi);
            }
        }
        Ok(true)
    }

    fn state_change(&mut self, name: &str, cursor: &mut Cursor, set: &dyn InstructionSet) -> Result<Option<Cfi>> {
        let register = |parser: &mut Self, cursor: &mut Cursor| {
            let is_number = cursor.peek().is_some_and(|byte| byte.is_ascii_digit());
            let number = if is_number { parser.bounded(cursor, "a register") } else { set.dwarf_register(cursor) };
            cursor.eat(b',');
            number
        };
        Ok(Some(match name {
            ".cfi_def_cfa" => Cfi::DefCfa(register(self, cursor)?, self.number(cursor)?),
            ".cfi_def_cfa_register" => Cfi::DefCfaRegister(register(self, cursor)?),
            ".cfi_def_cfa_offset" => Cfi::DefCfaOffset(self.number(cursor)?),
            ".cfi_adjust_cfa_offset" => Cfi::AdjustCfaOffset(self.number(cursor)?),
            ".cfi_offset" => Cfi::Offset(register(self, cursor)?, self.number(cursor)?),
            ".cfi_rel_offset" => Cfi::RelOffset(register(self, cursor)?, self.number(cursor)?),
            ".cfi_restore" => Cfi::Restore(register(self, cursor)?),
            ".cfi_undefined" => Cfi::Undefined(register(self, cursor)?),
            ".cfi_same_value" => Cfi::SameValue(register(self, cursor)?),
            ".cfi_register" => Cfi::Register(register(self, cursor)?, register(self, cursor)?),
            ".cfi_remember_state" => Cfi::RememberState,
            ".cfi_restore_state" => Cfi::RestoreState,
            ".cfi_signal_frame" => Cfi::SignalFrame,
            _ => return Ok(None),
        }))
    }

    /// `.file "name"`, or `.file number "directory" "name"` with an optional directory and checksum.
    fn file(&mut self, cursor: &mut Cursor) -> Result<()> {
        if cursor.peek() == Some(b'"') {
            self.stream.source_file_name(&cursor.string()?);
            return Ok(());
        }
        let (number, mut path) = (self.number(cursor)?, cursor.string()?);
        if cursor.peek() == Some(b'"') {
            let name = cursor.string()?;
            path = if name.starts_with(b"/") || path.is_empty() { name } else { [&path[..], b"/", &name].concat() };
        }
        if cursor.eat_word("md5") {
            cursor.word();
        }
        self.state.files.insert(number, self.stream.context().file(path));
        Ok(())
    }

    fn location(&mut self, cursor: &mut Cursor) -> Result<()> {
        let number = self.number(cursor)?;
        let file =
            *self.state.files.get(&number).ok_or_else(|| Error(format!("no `.file` has the number {number}")))?;
        let line = self.bounded(cursor, "a line")?;
        let has_column = cursor.peek().is_some_and(|byte| byte.is_ascii_digit());
        let column = if has_column { self.number(cursor)?.try_into().unwrap_or(0) } else { 0 };
        let mut flags = LineFlags::empty();
        while !cursor.at_end() {
            let start = *cursor;
            match cursor.word() {
                b"prologue_end" => flags |= LineFlags::PROLOGUE_END,
                b"epilogue_begin" => flags |= LineFlags::EPILOGUE_BEGIN,
                b"is_stmt" => self.state.line_is_not_statement = self.number(cursor)? == 0,
                b"discriminator" | b"isa" => _ = self.number(cursor)?,
                b"basic_block" => {}
                _ => return Err(start.expected("an option such as `is_stmt`")),
            }
        }
        flags.set(LineFlags::STATEMENT, !self.state.line_is_not_statement);
        self.stream.line(Line { file, line, column, flags });
        Ok(())
    }
}
