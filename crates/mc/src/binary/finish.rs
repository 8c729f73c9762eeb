//! Turns a stream's open chunks into a finished piece.

use super::relax::SHORT_BRANCH;
use super::{BinaryPiece, BinarySink, Binding, Chunk, Fixup, Frame, FrameStyle, LineRow, MAX_CHUNK_BYTES};
use super::{OpenFrame, Place, PlacedStretch, Property, Stretch};
use crate::cfi::CfiEncoder;
use crate::{Cfi, Error, Field, FieldUse, Fill, Modifier, Result, SectionFlags, SectionKind, Target, Value};

impl BinarySink<'_> {
    pub fn finish(mut self) -> Result<BinaryPiece> {
        self.relax()?;
        let mut fixups = Vec::with_capacity(self.fixups.len());
        let mut chunks = Vec::with_capacity(self.chunks.len());
        for index in 0..self.chunks.len() {
            chunks.push(self.close_chunk(index, &mut fixups)?);
        }
        for &(spot, field, value) in &self.fixups {
            let value = value.try_map(|target| self.place(target))?;
            let offset = self.offset(spot);
            // Debug information has very many distances within a function, which need not wait for the whole file.
            if let (Some(Place::At { chunk, offset: plus }), Some(Place::At { chunk: other, offset: minus })) =
                (value.plus, value.minus)
                && (chunk == other && value.modifier == Modifier::None && !field.pc_relative)
                && let Some(bytes @ [_, ..]) = chunks[spot.chunk as usize].bytes.get_mut(offset as usize..)
            {
                field.fill(self.context.machine, bytes, (plus as i64 - minus as i64).wrapping_add(value.addend))?;
            } else if let (Some(Place::At { chunk, offset: target }), None, FieldUse::Bits(_)) =
                (value.plus, value.minus, field.usage)
                && (chunk == spot.chunk && value.modifier == Modifier::None && field.pc_relative)
                && let Some(bytes @ [_, ..]) = chunks[spot.chunk as usize].bytes.get_mut(offset as usize..)
            {
                field.fill(self.context.machine, bytes, (target as i64 - offset as i64).wrapping_add(value.addend))?;
            } else {
                fixups.push(Fixup { chunk: spot.chunk, offset, field, value });
            }
        }
        fixups.shrink_to_fit();
        let row = |&(spot, line)| LineRow { offset: self.offset(spot) as u32, chunk: spot.chunk, line };
        let mut lines: Vec<_> = self.lines.iter().map(row).collect();
        lines.sort_by_key(|row| row.chunk);
        Ok(BinaryPiece {
            chunks,
            fixups,
            lines,
            definitions: self.definitions.iter().map(|&(symbol, at)| (symbol, at.chunk, self.offset(at))).collect(),
            late: self.late.iter().map(|&(number, at)| (number, at.chunk, self.offset(at))).collect(),
            properties: try_collect(&self.properties, |row| Ok((row.0, self.close_property(row.1)?)))?,
            exprs: try_collect(&self.exprs, |expr| expr.try_map(|target| self.place(target)))?,
            frames: try_collect(&self.frames, |frame| self.close_frame(frame))?,
            constants: self.constants,
        })
    }

    #[inline]
    fn place(&self, target: Target) -> Result<Place> {
        match target {
            Target::Symbol(symbol) => Ok(Place::Symbol(symbol)),
            Target::Label(label) => match self.labels.get_or_default(label) {
                Binding::At(spot) => Ok(Place::At { chunk: spot.chunk, offset: self.offset(spot) }),
                Binding::Expr(index) => Ok(Place::Expr(index)),
                Binding::Unbound => Err(Error(format!("{label:?} is used but never defined"))),
            },
        }
    }

    fn close_property(&self, property: Property<Target>) -> Result<Property<Place>> {
        Ok(match property {
            Property::Size(size) => Property::Size(size.try_map(|target| self.place(target))?),
            Property::Alias(value) => Property::Alias(value.try_map(|target| self.place(target))?),
            Property::Attribute(attribute) => Property::Attribute(attribute),
            Property::AttributeIfUsed(attribute) => Property::AttributeIfUsed(attribute),
            Property::Common { size, alignment } => Property::Common { size, alignment },
            Property::Version(name) => Property::Version(name),
            Property::SourceFile => Property::SourceFile,
        })
    }

    fn close_chunk(&mut self, index: usize, fixups: &mut Vec<Fixup>) -> Result<Chunk> {
        let fixed = std::mem::take(&mut self.chunks[index].bytes);
        let open = &self.chunks[index];
        let section = &self.context.sections[open.section];
        let problem = |what: &str| Err(Error(format!("section `{}` {what}", section.name.escape_ascii())));
        let size = fixed.len() as u64 + open.skipped + open.stretches.last().map_or(0, |last| last.total);
        let bytes = if section.kind == SectionKind::Zeros {
            let is_zeros = |placed: &PlacedStretch| match placed.stretch {
                Stretch::Align { fill, .. } => matches!(fill, Fill::Default | Fill::Byte(0)),
                Stretch::Fill { byte, .. } => byte == 0,
                Stretch::Branch(_) | Stretch::Leb128 { .. } => false,
            };
            if fixed.iter().any(|&byte| byte != 0) || !open.stretches.iter().all(is_zeros) {
                return problem("can hold only zeros");
            }
            Vec::new()
        } else if size > MAX_CHUNK_BYTES {
            return problem("is larger than 4 GiB");
        } else if open.stretches.is_empty() {
            fixed
        } else {
            let mut bytes = Vec::with_capacity(size as usize);
            let mut copied = 0;
            for placed in &open.stretches {
                bytes.extend_from_slice(&fixed[copied..placed.fixed as usize]);
                copied = placed.fixed as usize;
                self.write_stretch(index as u32, placed, &mut bytes, fixups)?;
            }
            bytes.extend_from_slice(&fixed[copied..]);
            bytes
        };
        Ok(Chunk { section: open.section, alignment: open.alignment, size, bytes: bytes.into() })
    }

    fn write_stretch(
        &self,
        chunk: u32,
        placed: &PlacedStretch,
        out: &mut Vec<u8>,
        fixups: &mut Vec<Fixup>,
    ) -> Result<()> {
        let end = out.len() + placed.size as usize;
        match placed.stretch {
            Stretch::Branch(branch) if placed.size == SHORT_BRANCH => {
                out.extend([branch.short_opcode, self.displacement(placed, &branch).unwrap_or(0) as u8]);
            }
            Stretch::Branch(branch) => {
                out.extend_from_slice(&branch.long_opcode[..branch.long_opcode_size.into()]);
                let field = Field { size: 4, pc_relative: true, usage: FieldUse::Branch };
                out.extend([0; 4]);
                match self.place(branch.target)? {
                    Place::At { chunk: other, offset } if other == chunk => {
                        field.store(&mut out[end - 4..], offset as i64 - end as i64)?;
                    }
                    place => {
                        let value = Value { plus: Some(place), minus: None, modifier: Modifier::None, addend: -4 };
                        fixups.push(Fixup { chunk, offset: end as u64 - 4, field, value });
                    }
                }
            }
            Stretch::Align { fill: Fill::Default, .. } => {
                if self.context.sections[self.chunks[chunk as usize].section].flags.contains(SectionFlags::EXECUTE) {
                    (self.context.machine.write_nops)(out, placed.size as usize);
                }
                out.resize(end, 0);
            }
            Stretch::Align { fill: Fill::Byte(byte), .. } => out.resize(end, byte),
            Stretch::Fill { count, byte } => {
                if self.number(&self.values[count as usize])? < 0 {
                    return Err(Error("a `.fill`, `.skip` or `.org` would move backwards".into()));
                }
                out.resize(end, byte);
            }
            Stretch::Leb128 { value, signed } => {
                // The number may have shrunk since its size was chosen, so it is padded to that size.
                let number = self.number(&self.values[value as usize])?;
                let number = if signed { i128::from(number) } else { i128::from(number as u64) };
                out.extend((0..placed.size).map(|group| (number >> (7 * group)) as u8 | 0x80));
                out[end - 1] &= 0x7f;
            }
        }
        Ok(())
    }

    fn close_frame(&self, frame: &OpenFrame) -> Result<Frame> {
        let chunk = frame.start.chunk;
        if frame.end.chunk != chunk || frame.directives.iter().any(|(spot, _)| spot.chunk != chunk) {
            return Err(Error("a CFI directive is not in the section of its `.cfi_startproc`".into()));
        }
        let no_initial_state = frame.directives.first().is_some_and(|first| first.1 == Cfi::NoInitialState);
        let mut style = FrameStyle { no_initial_state, ..FrameStyle::default() };
        let mut lsda = None;
        let mut encoder = CfiEncoder::new(self.context.machine, !no_initial_state)?;
        encoder.bytes.clear();
        let range = self.offset(frame.start)..self.offset(frame.end);
        let mut reached = range.start;
        for &(spot, cfi) in &frame.directives {
            match cfi {
                Cfi::Personality(encoding, symbol) => style.personality = Some((encoding, symbol)),
                Cfi::Lsda(encoding, target) => {
                    (style.lsda_encoding, lsda) = (Some(encoding), Some(self.place(target)?))
                }
                Cfi::SignalFrame => style.signal = true,
                _ => {
                    let offset = self.offset(spot);
                    encoder.advance((offset - reached) as u32);
                    reached = offset;
                    encoder.encode(cfi)?;
                }
            }
        }
        Ok(Frame { chunk, range, style, lsda, instructions: encoder.bytes.into() })
    }
}

/// Unlike `collect`, allocates exactly what is needed, which matters for pieces that wait in memory.
fn try_collect<T, U>(items: &[T], mut convert: impl FnMut(&T) -> Result<U>) -> Result<Vec<U>> {
    let mut converted = Vec::with_capacity(items.len());
    for item in items {
        converted.push(convert(item)?);
    }
    Ok(converted)
}
