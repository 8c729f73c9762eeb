//! Reads assembly text, in the syntax of GNU as, into a stream. An [`InstructionSet`] reads the instructions.

mod cursor;
mod data;
mod expr;
mod frames;
mod macros;
mod sections;
mod statements;
mod symbols;

pub use cursor::Cursor;

use crate::{Context, Error, FileId, Label, Piece, Result, SectionId, Stream, Symbol, Value};
use macros::{Condition, Macro};
use statements::{Source, Statement};
use std::sync::Arc;
use terrace_support::{HashMap, HashSet};

/// The part of an assembler that depends on the target.
pub trait InstructionSet {
    /// Reads and emits the instruction that the cursor is at.
    fn instruction(&mut self, parser: &mut Parser, cursor: &mut Cursor) -> Result<()>;

    /// Handles a directive of the target's own, or returns false.
    fn directive(&mut self, name: &str, parser: &mut Parser, cursor: &mut Cursor) -> Result<bool>;

    /// Reads a register's name in a CFI directive, and gives its DWARF number.
    fn dwarf_register(&self, cursor: &mut Cursor) -> Result<u8>;
}

/// What lasts from one text to the next in the same stream, such as from one inline `asm` to another.
#[derive(Default)]
pub struct Assembler {
    macros: HashMap<Box<[u8]>, Arc<Macro>>,
    expansion_count: u32,
    /// The current values of symbols that `.set` defined.
    variables: HashMap<Symbol, Value>,
    /// Those that this stream set, in order.
    variables_set: Vec<Symbol>,
    defined: HashSet<Symbol>,
    numbered_labels: HashMap<u64, NumberedLabel>,
    previous_section: Option<SectionId>,
    section_stack: Vec<(SectionId, Option<SectionId>)>,
    /// So that a section's name alone means the section as it was first described.
    known_sections: HashMap<Box<[u8]>, SectionId>,
    files: HashMap<i64, FileId>,
    line_is_not_statement: bool,
}

/// The definitions of a label such as `1:` that `1b` and `1f` mean.
#[derive(Clone, Copy, Default)]
struct NumberedLabel {
    backward: Option<Label>,
    forward: Option<Label>,
}

/// An assembler at work on one text.
pub struct Parser<'p, 'a> {
    pub stream: &'p mut Stream<'a>,
    /// Tells which words are operands of their own, and so end an expression: registers without a prefix.
    pub is_reserved: fn(&[u8]) -> bool,
    state: &'p mut Assembler,
    source: Source,
    conditions: Vec<Condition>,
}

impl Assembler {
    /// Assembles a module's own text. Its functions' inline assembly should [`inherit`](Self::inherit) from the result.
    pub fn for_module(context: &Context, text: &[u8], set: &mut dyn InstructionSet) -> Result<(Piece, Self)> {
        let (mut assembler, mut stream) = (Self::default(), context.stream());
        assembler.assemble(&mut stream, text, set)?;
        assembler.finish(&mut stream)?;
        Ok((stream.finish()?, assembler))
    }

    /// An assembler for another stream, which knows this one's macros, constants and sections.
    pub fn inherit(&self) -> Self {
        let constants = self.variables.iter().filter(|(_, value)| value.as_constant().is_some());
        Self {
            macros: self.macros.clone(),
            variables: constants.map(|(&symbol, &value)| (symbol, value)).collect(),
            known_sections: self.known_sections.clone(),
            ..Self::default()
        }
    }

    pub fn has_macros(&self) -> bool {
        !self.macros.is_empty()
    }

    /// Lets later texts name a value, such as one of the stream's labels, without defining the symbol.
    pub fn bind(&mut self, name: Symbol, value: Value) {
        self.variables.insert(name, value);
    }

    /// An error names the line of `text`, and quotes the statement.
    pub fn assemble(&mut self, stream: &mut Stream, text: &[u8], set: &mut dyn InstructionSet) -> Result<()> {
        let source = Source::new(text, stream.context().machine.has_hash_comments)?;
        let mut parser = Parser { stream, is_reserved: |_| false, state: self, source, conditions: Vec::new() };
        while let Some(statement) = parser.source.next() {
            parser.statement(&statement, set).map_err(|error| statement.explain(error))?;
        }
        if parser.conditions.is_empty() { Ok(()) } else { Err(Error("an `.if` has no `.endif`".into())) }
    }

    /// Must follow the stream's last text.
    pub fn finish(&mut self, stream: &mut Stream) -> Result<()> {
        for symbol in self.variables_set.drain(..) {
            stream.alias(symbol, self.variables[&symbol]);
        }
        let waiting = self.numbered_labels.iter().filter(|(_, label)| label.forward.is_some());
        match waiting.map(|(number, _)| number).min() {
            Some(number) => Err(Error(format!("`{number}f` is used, but no label `{number}:` follows it"))),
            None => Ok(()),
        }
    }
}

impl Parser<'_, '_> {
    fn statement(&mut self, statement: &Statement, set: &mut dyn InstructionSet) -> Result<()> {
        let cursor = &mut Cursor::new(&statement.text);
        while let Some(label) = cursor.label() {
            if self.is_active() {
                self.define_label(&label)?;
            }
        }
        let start = *cursor;
        let word = cursor.word();
        let name = String::from_utf8_lossy(word).to_ascii_lowercase();
        if self.conditional(&name, cursor)? || !self.is_active() || word.is_empty() && cursor.at_end() {
            return Ok(());
        }
        if !word.is_empty() && !cursor.rest().starts_with(b"==") && cursor.eat(b'=') {
            self.assign(word, cursor)?;
        } else if let Some(definition) = self.state.macros.get(word).cloned() {
            self.expand(&definition, cursor, statement.line)?;
        } else if name.starts_with('.') {
            let is_known = set.directive(&name, self, cursor)?
                || self.data_directive(&name, cursor)?
                || self.symbol_directive(&name, cursor)?
                || self.section_directive(&name, cursor)?
                || self.frame_directive(&name, cursor, set)?
                || self.macro_directive(&name, cursor, statement.line)?;
            if !is_known {
                return Err(Error(format!("unknown directive `{name}`")));
            }
        } else {
            *cursor = start;
            set.instruction(self, cursor)?;
        }
        cursor.expect_end()?;
        self.stream.take_error()
    }

    /// Calls `item` for each member of a list with commas, which may be empty.
    pub fn list(
        &mut self,
        cursor: &mut Cursor,
        mut item: impl FnMut(&mut Self, &mut Cursor) -> Result<()>,
    ) -> Result<()> {
        while !cursor.at_end() {
            item(self, cursor)?;
            if !cursor.eat(b',') {
                break;
            }
        }
        Ok(())
    }

    /// A further argument, which may be absent or empty.
    fn optional_number(&mut self, cursor: &mut Cursor) -> Result<Option<i64>> {
        if cursor.eat(b',') && !matches!(cursor.peek(), None | Some(b',')) {
            self.number(cursor).map(Some)
        } else {
            Ok(None)
        }
    }
}
