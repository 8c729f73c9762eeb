//! Reading and writing the bytes of objects.
//!
//! The undefined bits of a byte hold those of a filler. If they differ from it, the C library has written there, through
//! an address that it found in memory.

use super::{Memory, Object, ObjectId, Planes};
use crate::{Pointer, Run, undefined};
use terrace_ir::Align;
use terrace_support::SmallVec;

const UNDEF_FILLER: u8 = 0xA5;
const POISON_FILLER: u8 = 0xDB;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Byte {
    pub value: u8,
    /// A mask of the bits that are undefined.
    pub undefined: u8,
    pub poison: bool,
    /// The object of the pointer that this byte is a part of.
    pub object: ObjectId,
}

impl Byte {
    pub const ZERO: Self = Self::of(0);
    pub const UNDEF: Self = Self { undefined: 0xFF, ..Self::ZERO };

    pub const fn of(value: u8) -> Self {
        Self { value, undefined: 0, poison: false, object: ObjectId::NONE }
    }

    /// The data and the mask.
    fn stored(self) -> (u8, u8) {
        if self.poison {
            (POISON_FILLER, 0xFF)
        } else {
            (self.value & !self.undefined | UNDEF_FILLER & self.undefined, self.undefined)
        }
    }

    /// `None` if the C library has written it.
    fn loaded(value: u8, undefined: u8, object: ObjectId) -> Option<Self> {
        let poison = (value, undefined) == (POISON_FILLER, 0xFF);
        (poison || (value ^ UNDEF_FILLER) & undefined == 0).then_some(Self {
            value: value & !undefined,
            undefined,
            poison,
            object,
        })
    }
}

/// Some bytes that may be accessed. The C library's have only data.
#[derive(Clone, Copy)]
struct Span {
    planes: Planes,
    /// Of the first byte in its word.
    phase: usize,
    size: usize,
    is_tracked: bool,
}

impl Span {
    fn words(self) -> usize {
        (self.phase + self.size).div_ceil(8)
    }
}

impl Object {
    #[inline]
    pub(super) fn forget_contents(&self) {
        let Planes { data, masks, .. } = self.planes;
        // SAFETY: the planes have this size.
        let fill = |size: usize| unsafe {
            data.write_bytes(UNDEF_FILLER, size);
            masks.write_bytes(0xFF, size);
        };
        // The usual sizes need no call.
        match self.size {
            0 => {}
            4 => fill(4),
            8 => fill(8),
            size => fill(size as usize),
        }
    }

    #[inline(always)]
    fn planes_at(&self, address: u64) -> Planes {
        let (Planes { data, masks, origins }, offset) = (self.planes, (address - self.start) as usize);
        let word = (address / 8 - self.start / 8) as usize;
        Planes {
            data: data.wrapping_add(offset),
            masks: masks.wrapping_add(offset),
            origins: origins.wrapping_add(word),
        }
    }
}

impl Memory {
    /// The object in which `N` bytes at `pointer` are surely accessible.
    #[inline(always)]
    fn quickly<const N: usize>(&self, pointer: Pointer, limit: impl Fn(&Object) -> u64) -> Option<&Object> {
        let object = self.find(pointer)?;
        let (offset, limit) = (pointer.address.wrapping_sub(object.start), limit(object));
        (offset < limit && N as u64 <= limit - offset).then_some(object)
    }

    /// `N` bytes as a little-endian number with the origin of their word, if nothing is wrong or undefined about them.
    #[inline(always)]
    pub fn read_word<const N: usize>(&self, pointer: Pointer) -> Option<(u64, ObjectId)> {
        let object = self.quickly::<N>(pointer, |object| object.readable)?;
        let (Planes { data, masks, origins }, mut bytes) = (object.planes_at(pointer.address), [0; 8]);
        // SAFETY: the bytes lie in a live object.
        unsafe {
            if masks.cast::<[u8; N]>().read() != [0; N] {
                return None;
            }
            bytes[..N].copy_from_slice(&data.cast::<[u8; N]>().read());
            let has_origin = N == 8 && pointer.address.is_multiple_of(8) && !object.is_lent;
            Some((u64::from_le_bytes(bytes), if has_origin { origins.read() } else { ObjectId::NONE }))
        }
    }

    /// Like [`read_word`](Self::read_word). It writes nothing if it fails.
    #[inline(always)]
    pub fn write_word<const N: usize>(&mut self, pointer: Pointer, bits: u64, origin: ObjectId) -> Option<()> {
        let planes = self.quickly::<N>(pointer, |object| object.writable)?.planes_at(pointer.address);
        // SAFETY: the bytes lie in a live object.
        unsafe {
            planes.data.cast::<[u8; N]>().write(*bits.to_le_bytes().first_chunk()?);
            planes.masks.cast::<[u8; N]>().write([0; N]);
            if pointer.address as usize % 8 + N > 8 {
                planes.origins.cast::<[ObjectId; 2]>().write([ObjectId::NONE; 2]);
            } else {
                planes.origins.write(origin);
            }
        }
        Some(())
    }

    /// From now on, all bytes of the object count as defined, and pointers in it go by their addresses.
    pub fn lend(&mut self, pointer: Pointer) {
        let Some(&Object { id, size, planes, is_lent: false, .. }) =
            self.find(pointer).filter(|object| object.writable > 0)
        else {
            return;
        };
        self.objects[id.index()].is_lent = true;
        // SAFETY: the plane has this size.
        unsafe { planes.masks.write_bytes(0, size as usize) };
    }

    fn span(&mut self, is_write: bool, pointer: Pointer, size: u64, align: Align) -> Run<Span> {
        let index = if size == 0 { None } else { self.locate(is_write, pointer, size, align)? };
        let object = index.map(|index| &self.objects[index]);
        let foreign = Planes {
            data: if size == 0 { std::ptr::dangling_mut() } else { pointer.address as *mut u8 },
            ..Planes::NONE
        };
        Ok(Span {
            planes: object.map_or(foreign, |object| object.planes_at(pointer.address)),
            phase: pointer.address as usize % 8,
            size: size as usize,
            is_tracked: object.is_some_and(|object| !object.is_lent),
        })
    }

    pub fn read(&mut self, pointer: Pointer, size: u64, align: Align) -> Run<SmallVec<[Byte; 16]>> {
        let Span { planes: Planes { data, masks, origins }, phase, size: count, is_tracked } =
            self.span(false, pointer, size, align)?;
        // SAFETY: the span is accessible, and has all three planes if it is tracked.
        let byte = |index: usize| unsafe {
            match is_tracked {
                true => Byte::loaded(*data.add(index), *masks.add(index), *origins.add((phase + index) / 8)),
                false => Some(Byte::of(*data.add(index))),
            }
        };
        let bytes = (0..count).map(byte).collect::<Option<_>>();
        bytes.map_or_else(
            || {
                self.lend(pointer);
                // SAFETY: as above.
                Ok((0..count).map(|index| Byte::of(unsafe { *data.add(index) })).collect())
            },
            Ok,
        )
    }

    pub fn write(&mut self, pointer: Pointer, bytes: &[Byte], align: Align) -> Run<()> {
        let Span { planes: Planes { data, masks, origins }, phase, is_tracked, .. } =
            self.span(true, pointer, bytes.len() as u64, align)?;
        for (index, byte) in bytes.iter().enumerate() {
            let (value, mask) = byte.stored();
            // SAFETY: the span is accessible, and has all three planes if it is tracked.
            unsafe {
                *data.add(index) = value;
                if is_tracked {
                    *masks.add(index) = mask;
                    if index == 0 || (phase + index).is_multiple_of(8) {
                        let word = bytes.get(index..index + 8).filter(|_| (phase + index).is_multiple_of(8));
                        let is_one_pointer =
                            word.is_some_and(|word| word.iter().all(|each| each.object == byte.object));
                        *origins.add((phase + index) / 8) = if is_one_pointer { byte.object } else { ObjectId::NONE };
                    }
                }
            }
        }
        Ok(())
    }

    pub fn fill(&mut self, pointer: Pointer, size: u64, byte: Byte) -> Run<()> {
        let (span, (value, mask)) = (self.span(true, pointer, size, Align::ONE)?, byte.stored());
        // SAFETY: the span is accessible, and has all three planes if it is tracked.
        unsafe {
            span.planes.data.write_bytes(value, span.size);
            if span.is_tracked {
                span.planes.masks.write_bytes(mask, span.size);
                span.planes.origins.write_bytes(0, span.words());
            }
        }
        Ok(())
    }

    /// The two may overlap.
    pub fn copy(&mut self, to: Pointer, from: Pointer, size: u64) -> Run<()> {
        let (from, to) = (self.span(false, from, size, Align::ONE)?, self.span(true, to, size, Align::ONE)?);
        // SAFETY: both spans are accessible and of one size, and have all three planes if they are tracked.
        unsafe {
            to.planes.data.copy_from(from.planes.data, to.size);
            match (to.is_tracked, from.is_tracked) {
                (false, _) => return Ok(()),
                (true, true) => to.planes.masks.copy_from(from.planes.masks, to.size),
                (true, false) => to.planes.masks.write_bytes(0, to.size),
            }
            if from.is_tracked && from.phase == to.phase {
                to.planes.origins.copy_from(from.planes.origins, to.words());
                // A word that is only partly replaced holds no pointer.
                let ends = [(to.phase, 0), ((to.phase + to.size) % 8, to.words() - 1)];
                ends.into_iter()
                    .filter(|end| end.0 != 0)
                    .for_each(|(_, word)| *to.planes.origins.add(word) = ObjectId::NONE);
            } else {
                to.planes.origins.write_bytes(0, to.words());
            }
        }
        Ok(())
    }

    /// Copies plain bytes into memory.
    pub fn write_data(&mut self, pointer: Pointer, bytes: &[u8]) -> Run<()> {
        self.fill(pointer, bytes.len() as u64, Byte::ZERO)?;
        let span = self.span(true, pointer, bytes.len() as u64, Align::ONE)?;
        // SAFETY: the span is accessible, and no part of `bytes`.
        unsafe { span.planes.data.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    /// A byte that the C library reads. Only in a string must it be defined, since memory may have padding.
    #[inline]
    pub fn character(&mut self, place: Pointer, is_string: bool) -> Run<u8> {
        if let Some((value, _)) = self.read_word::<1>(place) {
            return Ok(value as u8);
        }
        match self.read(place, 1, Align::ONE)?[0] {
            Byte { poison: true, .. } => undefined("the C library reads poison"),
            Byte { undefined: 0xFF, .. } if is_string => undefined("a string runs into undefined bytes"),
            byte => Ok(byte.value),
        }
    }

    /// The bytes before a zero, but at most `limit`.
    pub fn text(&mut self, pointer: Pointer, limit: u64) -> Run<Vec<u8>> {
        (0..limit).map(|offset| self.character(pointer.plus(offset), true)).take_while(|byte| *byte != Ok(0)).collect()
    }
}
