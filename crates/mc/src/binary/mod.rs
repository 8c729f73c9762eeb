//! A stream's contents as bytes.
//!
//! What a stream puts into one section is a chunk: fixed bytes, with stretches between them whose size is
//! settled when the stream is finished. Each chunk is aligned, as a whole, for the strictest request in it.

mod finish;
mod relax;

use crate::cfi::{push_signed, push_unsigned};
use crate::stream::Constant;
use crate::stream::Late;
use crate::{Attribute, Branch, Cfi, Context, Error, Expr, Field, Fill, Label, Line, Result, SectionId};
use crate::{SectionKind, Symbol, Target, Value};
use std::ops::Range;
use terrace_support::{HashMap, IdVec};

/// No section of real bytes may be larger, so that a mistyped count cannot exhaust memory.
const MAX_CHUNK_BYTES: u64 = 1 << 32;

#[derive(Clone, Copy)]
pub(crate) enum Property<T> {
    Attribute(Attribute),
    AttributeIfUsed(Attribute),
    Size(Value<T>),
    Alias(Value<T>),
    Common { size: u64, alignment: u64 },
    Version(Symbol),
    SourceFile,
}

/// What a finished piece refers to.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Symbol(Symbol),
    At {
        chunk: u32,
        offset: u64,
    },
    /// An index into the piece's expressions.
    Expr(u32),
}

pub(crate) struct Fixup {
    pub chunk: u32,
    pub offset: u64,
    pub field: Field,
    pub value: Value<Place>,
}

pub(crate) struct Chunk {
    pub section: SectionId,
    pub alignment: u64,
    pub size: u64,
    /// Empty in a section of zeros.
    pub bytes: Box<[u8]>,
}

/// What the unwind entries of many functions can share.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct FrameStyle {
    pub personality: Option<(u8, Symbol)>,
    pub lsda_encoding: Option<u8>,
    pub signal: bool,
    pub no_initial_state: bool,
}

pub(crate) struct Frame {
    pub chunk: u32,
    pub range: Range<u64>,
    pub style: FrameStyle,
    pub lsda: Option<Place>,
    pub instructions: Box<[u8]>,
}

pub(crate) struct LineRow {
    pub chunk: u32,
    pub offset: u32,
    pub line: Line,
}

pub(crate) struct BinaryPiece {
    pub chunks: Vec<Chunk>,
    pub fixups: Vec<Fixup>,
    /// Each symbol with its chunk and offset.
    pub definitions: Vec<(Symbol, u32, u64)>,
    pub properties: Vec<(Symbol, Property<Place>)>,
    pub exprs: Vec<Expr<Place>>,
    pub frames: Vec<Frame>,
    /// Sorted by chunk, then by offset.
    pub lines: Vec<LineRow>,
    /// Each file whose number goes at a chunk and offset.
    pub late: Vec<(Late, u32, u64)>,
    pub constants: Vec<Constant>,
}

/// A position while sizes are unsettled: after so many fixed bytes and so many stretches.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Spot {
    chunk: u32,
    stretches: u32,
    fixed: u64,
}

#[derive(Clone, Copy, Default)]
enum Binding {
    #[default]
    Unbound,
    At(Spot),
    Expr(u32),
}

/// Something whose size depends on positions. The index names one of the sink's values.
#[derive(Clone, Copy)]
pub(crate) enum Stretch {
    Branch(Branch),
    Align { log2: u8, fill: Fill, max_skip: u32 },
    Leb128 { value: u32, signed: bool },
    Fill { count: u32, byte: u8 },
}

struct PlacedStretch {
    stretch: Stretch,
    /// How many fixed bytes come before it.
    fixed: u64,
    size: u64,
    /// The size of this stretch and all earlier ones.
    total: u64,
}

struct OpenChunk {
    section: SectionId,
    alignment: u64,
    bytes: Vec<u8>,
    /// Fixed bytes that a section of zeros only counts.
    skipped: u64,
    stretches: Vec<PlacedStretch>,
}

impl OpenChunk {
    fn new(section: SectionId) -> Self {
        Self { section, alignment: 1, bytes: Vec::new(), skipped: 0, stretches: Vec::new() }
    }

    #[inline]
    fn fixed_size(&self) -> u64 {
        self.bytes.len() as u64 + self.skipped
    }
}

struct OpenFrame {
    start: Spot,
    end: Spot,
    directives: Vec<(Spot, Cfi)>,
}

pub(crate) struct BinarySink<'a> {
    context: &'a Context,
    chunks: Vec<OpenChunk>,
    current: usize,
    chunk_of_section: HashMap<SectionId, usize>,
    labels: IdVec<Label, Binding>,
    definitions: Vec<(Symbol, Spot)>,
    spot_of_symbol: HashMap<Symbol, Spot>,
    properties: Vec<(Symbol, Property<Target>)>,
    fixups: Vec<(Spot, Field, Value)>,
    values: Vec<Value>,
    exprs: Vec<Expr>,
    frames: Vec<OpenFrame>,
    lines: Vec<(Spot, Line)>,
    late: Vec<(Late, Spot)>,
    constants: Vec<Constant>,
}

impl<'a> BinarySink<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self {
            context,
            chunks: vec![OpenChunk::new(context.text_section())],
            current: 0,
            chunk_of_section: HashMap::default(),
            labels: IdVec::new(),
            definitions: Vec::new(),
            spot_of_symbol: HashMap::default(),
            properties: Vec::new(),
            fixups: Vec::new(),
            values: Vec::new(),
            exprs: Vec::new(),
            frames: Vec::new(),
            lines: Vec::new(),
            late: Vec::new(),
            constants: Vec::new(),
        }
    }

    #[inline]
    fn spot(&self) -> Spot {
        let chunk = &self.chunks[self.current];
        Spot { chunk: self.current as u32, stretches: chunk.stretches.len() as u32, fixed: chunk.fixed_size() }
    }

    pub fn switch_section(&mut self, section: SectionId) {
        self.current = if section == self.context.text_section() {
            0
        } else {
            *self.chunk_of_section.entry(section).or_insert_with(|| {
                self.chunks.push(OpenChunk::new(section));
                self.chunks.len() - 1
            })
        };
    }

    #[inline]
    pub fn bind(&mut self, label: Label) {
        *self.labels.entry(label) = Binding::At(self.spot());
    }

    pub fn equate_label(&mut self, label: Label, expr: Expr) {
        *self.labels.entry(label) = Binding::Expr(self.exprs.len() as u32);
        self.exprs.push(expr);
    }

    pub fn define(&mut self, symbol: Symbol) {
        self.definitions.push((symbol, self.spot()));
        self.spot_of_symbol.insert(symbol, self.spot());
    }

    pub fn property(&mut self, symbol: Symbol, property: Property<Target>) {
        self.properties.push((symbol, property));
    }

    pub fn align(&mut self, log2: u8, fill: Fill, max_skip: Option<u32>) {
        let chunk = &mut self.chunks[self.current];
        chunk.alignment = chunk.alignment.max(1 << log2);
        if !chunk.stretches.is_empty() || !chunk.fixed_size().is_multiple_of(1 << log2) {
            self.stretch(Stretch::Align { log2, fill, max_skip: max_skip.unwrap_or(u32::MAX) });
        }
    }

    #[inline]
    pub fn stretch(&mut self, stretch: Stretch) {
        let chunk = &mut self.chunks[self.current];
        chunk.stretches.push(PlacedStretch { stretch, fixed: chunk.fixed_size(), size: 0, total: 0 });
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.chunks[self.current].bytes.extend_from_slice(bytes);
    }

    #[inline(always)]
    pub fn instruction<const N: usize>(&mut self, buffer: &[u8; N], size: usize) {
        let bytes = &mut self.chunks[self.current].bytes;
        let end = bytes.len() + size;
        if bytes.capacity() < end + N {
            bytes.reserve(512);
        }
        bytes.extend_from_slice(buffer);
        bytes.truncate(end);
    }

    pub fn integer(&mut self, number: u64, size: u8) {
        self.bytes(&number.to_le_bytes()[..size.into()]);
    }

    pub fn fill(&mut self, count: Value, byte: u8) -> Result<()> {
        let Some(count) = count.as_constant() else {
            let count = self.keep(count);
            self.stretch(Stretch::Fill { count, byte });
            return Ok(());
        };
        let chunk = &mut self.chunks[self.current];
        let only_counted = byte == 0 && self.context.sections[chunk.section].kind == SectionKind::Zeros;
        let limit = if only_counted { 1 << 60 } else { MAX_CHUNK_BYTES };
        if (count as u64).saturating_add(chunk.fixed_size()) > limit {
            return Err(Error(format!("cannot add {count} bytes to a section, which holds 0 to {limit}")));
        }
        if only_counted {
            chunk.skipped += count as u64;
        } else {
            chunk.bytes.resize(chunk.bytes.len() + count as usize, byte);
        }
        Ok(())
    }

    pub fn leb128(&mut self, value: Value, signed: bool) {
        match value.as_constant() {
            Some(number) if signed => push_signed(&mut self.chunks[self.current].bytes, number),
            Some(number) => push_unsigned(&mut self.chunks[self.current].bytes, number as u64),
            None => {
                let value = self.keep(value);
                self.stretch(Stretch::Leb128 { value, signed });
            }
        }
    }

    fn keep(&mut self, value: Value) -> u32 {
        self.values.push(value);
        self.values.len() as u32 - 1
    }

    #[inline]
    pub fn fixup(&mut self, offset: u8, field: Field, value: Value) {
        let spot = self.spot();
        self.fixups.push((Spot { fixed: spot.fixed + u64::from(offset), ..spot }, field, value));
    }

    pub fn constant(&mut self, constant: Constant) {
        self.constants.push(constant);
    }

    pub fn start_frame(&mut self) {
        self.frames.push(OpenFrame { start: self.spot(), end: self.spot(), directives: Vec::with_capacity(16) });
    }

    pub fn cfi(&mut self, cfi: Cfi) {
        let spot = self.spot();
        if let Some(frame) = self.frames.last_mut() {
            frame.directives.push((spot, cfi));
        }
    }

    pub fn end_frame(&mut self) {
        let spot = self.spot();
        if let Some(frame) = self.frames.last_mut() {
            frame.end = spot;
        }
    }

    pub fn late(&mut self, number: Late) {
        self.late.push((number, self.spot()));
        self.integer(0, 4);
    }

    pub fn line(&mut self, line: Line) {
        self.lines.push((self.spot(), line));
    }

    #[inline]
    fn binding(&self, target: Target) -> Binding {
        match target {
            Target::Label(label) => self.labels.get_or_default(label),
            Target::Symbol(symbol) => self.spot_of_symbol.get(&symbol).map_or(Binding::Unbound, |&at| Binding::At(at)),
        }
    }

    pub fn known_distance(&self, plus: Target, minus: Target) -> Option<i64> {
        let (Binding::At(plus), Binding::At(minus)) = (self.binding(plus), self.binding(minus)) else { return None };
        (plus.chunk == minus.chunk && plus.stretches == minus.stretches).then(|| plus.fixed as i64 - minus.fixed as i64)
    }

    /// The offset in its chunk, by the sizes that stretches have now.
    #[inline]
    fn offset(&self, spot: Spot) -> u64 {
        let before = &self.chunks[spot.chunk as usize].stretches[..spot.stretches as usize];
        spot.fixed + before.last().map_or(0, |stretch| stretch.total)
    }
}
