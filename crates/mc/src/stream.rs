//! The one interface through which code and data are emitted, whatever the output.

use crate::binary::{BinaryPiece, BinarySink, Property, Stretch};
use crate::text::{TextPiece, TextSink};
use crate::{Cfi, Context, Error, Expr, Field, Format, Label, Line, Result, Section, SectionId, Symbol, Target, Value};

/// One fact about a symbol. A defined symbol is local, and an undefined one global, until declared otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    Local,
    Global,
    Weak,
    Hidden,
    Protected,
    Internal,
    NoType,
    Function,
    Object,
    ThreadLocal,
    IndirectFunction,
}

/// What pads up to an alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    /// Instructions that do nothing in code, and zeros in data.
    Default,
    Byte(u8),
}

/// A branch with a short and a long form. In each, a displacement from the instruction's end follows the opcode.
#[derive(Clone, Copy, Debug)]
pub struct Branch {
    /// Comes before one byte of displacement.
    pub short_opcode: u8,
    /// Its first `long_opcode_size` bytes come before four bytes of displacement.
    pub long_opcode: [u8; 2],
    pub long_opcode_size: u8,
    pub target: Target,
}

/// A finished part of a file.
pub struct Piece(Contents);

enum Contents {
    Binary(BinaryPiece),
    Text(TextPiece),
}

impl Piece {
    pub(crate) fn into_binary(self) -> Option<BinaryPiece> {
        if let Contents::Binary(piece) = self.0 { Some(piece) } else { None }
    }

    pub(crate) fn into_text(self) -> Option<TextPiece> {
        if let Contents::Text(piece) = self.0 { Some(piece) } else { None }
    }
}

/// A number that is known only when all pieces are there.
#[derive(Clone, Copy)]
pub(crate) enum Late {
    File(crate::FileId),
    Number(u32),
}

enum Sink<'a> {
    Binary(BinarySink<'a>),
    Text(TextSink<'a>),
}

/// Builds one [`Piece`]. It starts in `.text`. A misuse is remembered, and reported by [`Stream::finish`].
pub struct Stream<'a> {
    context: &'a Context,
    sink: Sink<'a>,
    section: SectionId,
    label_count: u32,
    progress: u32,
    in_frame: bool,
    error: Option<Error>,
}

/// Calls the method of the same name on whichever sink there is.
macro_rules! forward {
    ($stream:ident.$method:ident($($argument:expr),*)) => {
        match &mut $stream.sink {
            Sink::Binary(sink) => sink.$method($($argument),*),
            Sink::Text(sink) => sink.$method($($argument),*),
        }
    };
}

impl<'a> Stream<'a> {
    pub(crate) fn new(context: &'a Context) -> Self {
        let sink = match context.format {
            Format::Object => Sink::Binary(BinarySink::new(context)),
            Format::Assembly => Sink::Text(TextSink::new(context)),
        };
        Self {
            context,
            sink,
            section: context.text_section(),
            label_count: 0,
            progress: 0,
            in_frame: false,
            error: None,
        }
    }

    pub fn context(&self) -> &'a Context {
        self.context
    }

    /// Settles the size of every branch, and keeps only what the file needs.
    pub fn finish(mut self) -> Result<Piece> {
        self.take_error()?;
        if self.in_frame {
            return Err(Error("`.cfi_startproc` has no `.cfi_endproc`".into()));
        }
        Ok(Piece(match self.sink {
            Sink::Binary(sink) => Contents::Binary(sink.finish()?),
            Sink::Text(sink) => Contents::Text(sink.finish()),
        }))
    }

    /// The first misuse since the last call, for a caller that can tell where it came from.
    pub fn take_error(&mut self) -> Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    fn note(&mut self, result: Result<()>) {
        if let Err(error) = result {
            self.error.get_or_insert(error);
        }
    }

    pub fn section(&self) -> SectionId {
        self.section
    }

    pub fn switch_section(&mut self, section: SectionId) {
        self.section = section;
        forward!(self.switch_section(section));
    }

    pub fn new_label(&mut self) -> Label {
        self.new_labels(1)
    }

    /// The first of `count` labels with consecutive numbers, such as one for each block.
    pub fn new_labels(&mut self, count: u32) -> Label {
        self.label_count += count;
        Label(self.label_count - count)
    }

    pub fn bind(&mut self, label: Label) {
        forward!(self.bind(label));
    }

    /// A new label, bound to the current position.
    pub fn here(&mut self) -> Label {
        let label = self.new_label();
        self.bind(label);
        label
    }

    /// A new label that stands for an expression.
    pub fn name_expr(&mut self, expr: Expr) -> Label {
        let label = self.new_label();
        self.equate(label, expr);
        label
    }

    /// Makes a label that may be in use already stand for an expression.
    pub fn equate(&mut self, label: Label, expr: Expr) {
        forward!(self.equate_label(label, expr));
    }

    /// Puts `symbol` at the current position.
    pub fn define(&mut self, symbol: Symbol) {
        forward!(self.define(symbol));
    }

    /// Makes `symbol` another name for `value`.
    pub fn alias(&mut self, symbol: Symbol, value: Value) {
        self.property(symbol, Property::Alias(value));
    }

    pub fn declare(&mut self, symbol: Symbol, attribute: Attribute) {
        self.property(symbol, Property::Attribute(attribute));
    }

    /// Declares something about an undefined symbol, without bringing it into a file that never refers to it.
    pub fn declare_if_used(&mut self, symbol: Symbol, attribute: Attribute) {
        self.property(symbol, Property::AttributeIfUsed(attribute));
    }

    pub fn set_size(&mut self, symbol: Symbol, size: Value) {
        self.property(symbol, Property::Size(size));
    }

    /// Defines `symbol` as zeros that the linker allocates, once for all files.
    pub fn common(&mut self, symbol: Symbol, size: u64, alignment: u64) {
        self.property(symbol, Property::Common { size, alignment });
    }

    /// Gives `symbol` the second name `versioned`, of the form `name@VERSION` or `name@@VERSION`.
    pub fn symbol_version(&mut self, symbol: Symbol, versioned: Symbol) {
        self.property(symbol, Property::Version(versioned));
    }

    /// Names the source file in the symbol table.
    pub fn source_file_name(&mut self, name: &[u8]) {
        self.property(self.context.symbol(name), Property::SourceFile);
    }

    /// Adds the name of a tool to `.comment`.
    pub fn ident(&mut self, text: &[u8]) {
        if let Some(sink) = self.text() {
            return sink.ident(text);
        }
        let section = self.section;
        self.switch_section(self.context.section(Section::named(b".comment").strings(1)));
        self.bytes(&[b"\0", text, b"\0"].concat());
        self.switch_section(section);
    }

    fn property(&mut self, symbol: Symbol, property: Property<Target>) {
        forward!(self.property(symbol, property));
    }

    /// Pads to a multiple of `alignment`, a power of two.
    pub fn align(&mut self, alignment: u64) {
        self.align_with(alignment, Fill::Default, None);
    }

    /// Pads to a multiple of `alignment`, unless that takes more than `max_skip` bytes.
    pub fn align_with(&mut self, alignment: u64, fill: Fill, max_skip: Option<u32>) {
        if !alignment.is_power_of_two() || alignment > 1 << 32 {
            self.note(Err(Error(format!("the alignment {alignment} is not a power of two up to 2^32"))));
        } else if alignment > 1 {
            forward!(self.align(alignment.ilog2() as u8, fill, max_skip));
        }
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.advance();
        forward!(self.bytes(bytes));
    }

    pub fn zeros(&mut self, count: u64) {
        self.fill(Value::constant(count as i64), 0);
    }

    /// Repeats a byte. The count may depend on labels of this stream.
    pub fn fill(&mut self, count: Value, byte: u8) {
        let result = forward!(self.fill(count, byte));
        self.note(result);
    }

    /// The low `size` bytes of `number`, where `size` is 1, 2, 4 or 8.
    pub fn integer(&mut self, number: u64, size: u8) {
        forward!(self.integer(number, size));
    }

    /// A value of 1, 2, 4 or 8 bytes.
    pub fn value(&mut self, value: Value, size: u8) {
        match (value.as_constant(), &mut self.sink) {
            (Some(number), _) => {
                self.note(Field::data(size).store(&mut [0; 8], number));
                self.integer(number as u64, size);
            }
            (None, Sink::Binary(sink)) => {
                sink.fixup(0, Field::data(size), value);
                sink.integer(0, size);
            }
            (None, Sink::Text(sink)) => sink.data(value, size),
        }
    }

    /// A number, or a difference of this stream's labels, in unsigned LEB128.
    pub fn uleb128(&mut self, value: Value) {
        forward!(self.leb128(value, false));
    }

    pub fn sleb128(&mut self, value: Value) {
        forward!(self.leb128(value, true));
    }

    /// The address of read-only bytes, which all pieces that ask for the same ones share.
    /// They are aligned to their size, rounded up to a power of two, but to no more than 64.
    pub fn constant(&mut self, bytes: &[u8]) -> Symbol {
        let mut name = b".Lconst.".to_vec();
        let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
        name.extend(bytes.iter().rev().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
        let symbol = self.context.symbol(name);
        forward!(self.constant(Constant { symbol, bytes: bytes.into() }));
        symbol
    }

    /// Opens a function's entry in the unwind table.
    pub fn start_frame(&mut self) {
        if std::mem::replace(&mut self.in_frame, true) {
            return self.note(Err(Error("`.cfi_startproc` comes before the last one's `.cfi_endproc`".into())));
        }
        forward!(self.start_frame());
    }

    pub fn in_frame(&self) -> bool {
        self.in_frame
    }

    /// Changes the unwind state from the current position on.
    pub fn cfi(&mut self, cfi: Cfi) {
        if !self.in_frame {
            return self.note(Err(Error("a CFI directive needs a `.cfi_startproc` before it".into())));
        }
        forward!(self.cfi(cfi));
    }

    pub fn end_frame(&mut self) {
        if !std::mem::take(&mut self.in_frame) {
            return self.note(Err(Error("`.cfi_endproc` has no `.cfi_startproc`".into())));
        }
        forward!(self.end_frame());
    }

    /// Says where the code that follows comes from.
    pub fn line(&mut self, line: Line) {
        forward!(self.line(line));
    }

    /// Four bytes with the number that the line table gives a file.
    pub fn file_number(&mut self, file: crate::FileId) {
        forward!(self.late(Late::File(file)));
    }

    /// Four bytes with the number that [`Context::give_late_numbers`] will have for `key`.
    pub fn late_number(&mut self, key: u32) {
        forward!(self.late(Late::Number(key)));
    }

    /// Changes with each instruction, so two labels between which it has changed are at different addresses.
    #[inline]
    pub fn progress(&self) -> u32 {
        self.progress
    }

    #[inline]
    fn advance(&mut self) {
        self.progress = self.progress.wrapping_add(1);
    }

    /// Where an instruction printer writes, if the output is text. Otherwise an encoder calls
    /// [`fixup`](Self::fixup), [`instruction`](Self::instruction) and [`branch`](Self::branch).
    #[inline]
    pub fn text(&mut self) -> Option<&mut TextSink<'a>> {
        let Sink::Text(sink) = &mut self.sink else { return None };
        self.progress = self.progress.wrapping_add(1);
        Some(sink)
    }

    /// Has `value` put into the field that starts `offset` bytes past the current position.
    #[inline]
    pub fn fixup(&mut self, offset: u8, field: Field, value: Value) {
        if let Sink::Binary(sink) = &mut self.sink {
            sink.fixup(offset, field, value);
        }
    }

    /// Appends the first `size` bytes. Copying a whole buffer is faster than copying part of one.
    #[inline(always)]
    pub fn instruction<const N: usize>(&mut self, buffer: &[u8; N], size: usize) {
        self.advance();
        if let Sink::Binary(sink) = &mut self.sink {
            sink.instruction(buffer, size);
        }
    }

    #[inline]
    pub fn branch(&mut self, branch: Branch) {
        self.advance();
        if let Sink::Binary(sink) = &mut self.sink {
            sink.stretch(Stretch::Branch(branch));
        }
    }

    /// `plus - minus`, if both are placed already with nothing of unsettled size between them.
    pub fn known_distance(&self, plus: Target, minus: Target) -> Option<i64> {
        if let Sink::Binary(sink) = &self.sink { sink.known_distance(plus, minus) } else { None }
    }
}

pub(crate) struct Constant {
    pub symbol: Symbol,
    pub bytes: Box<[u8]>,
}

/// The piece that holds each distinct constant once, in the order of first use.
pub(crate) fn constant_pool(context: &Context, constants: Vec<Constant>) -> Result<Piece> {
    let mut stream = context.stream();
    let mut seen = terrace_support::HashSet::default();
    for Constant { symbol, bytes } in constants.into_iter().filter(|constant| seen.insert(constant.symbol)) {
        stream.switch_section(context.section(match bytes.len() {
            size @ (4 | 8 | 16 | 32 | 64) => {
                Section::named(format!(".rodata.cst{size}").as_bytes()).mergeable(size as u32)
            }
            _ => Section::named(b".rodata"),
        }));
        stream.align(bytes.len().next_power_of_two().min(64) as u64);
        stream.define(symbol);
        stream.bytes(&bytes);
    }
    stream.finish()
}
