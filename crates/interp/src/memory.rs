//! Memory as separate objects, each with its bounds and its lifetime. No address is ever given out twice.

use crate::{Pointer, Run, undefined, unsupported};
use std::ops::Range;
use terrace_ir::{Align, GlobalId};
use terrace_support::{IdVec, id};

id!(pub(crate) ObjectId, "object");

/// How many bytes of the program's memory may exist at once.
const LIMIT: u64 = 1 << 28;
const FIRST_ADDRESS: u64 = 0x1_0000;

pub(crate) fn check_size(bytes: u64) -> Run<()> {
    if bytes <= LIMIT { Ok(()) } else { unsupported(format!("more than {} MB of memory", LIMIT >> 20)) }
}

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
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ObjectKind {
    Variable,
    Constant,
    /// A variable that the module only declares.
    External,
    Stack,
    Heap,
    Function(GlobalId),
    /// The address of a function's block, by its tag.
    Block(GlobalId, u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    Live,
    /// A stack slot outside of its lifetime markers.
    Dormant,
    Freed,
}

struct Object {
    kind: ObjectKind,
    life: Life,
    start: u64,
    size: u64,
    bytes: Box<[Byte]>,
}

#[derive(Default)]
pub(crate) struct Memory {
    /// In the order of their addresses.
    objects: IdVec<ObjectId, Object>,
    in_use: u64,
}

impl Memory {
    /// The new object's bytes are undefined. It gets just the alignment that is asked for, so that code which counts
    /// on more is caught.
    pub fn allocate(&mut self, kind: ObjectKind, size: u64, align: Align) -> Run<Pointer> {
        check_size(self.in_use.saturating_add(size))?;
        self.in_use += size;
        let free = self.objects.raw.last().map_or(FIRST_ADDRESS, |last| last.start + last.size + 1);
        let start = align.round_up(free) | align.bytes();
        let bytes = vec![Byte::UNDEF; size as usize].into();
        Ok(Pointer { address: start, object: self.objects.push(Object { kind, life: Life::Live, start, size, bytes }) })
    }

    /// The object that `pointer` may reach.
    fn find(&self, pointer: Pointer) -> Option<ObjectId> {
        pointer.object.some().or_else(|| {
            let index = self.objects.raw.partition_point(|object| object.start <= pointer.address).checked_sub(1)?;
            let object = &self.objects.raw[index];
            (pointer.address <= object.start + object.size).then_some(ObjectId(index as u32))
        })
    }

    /// The kind and size of the object that starts at `pointer`, unless it has been freed.
    pub fn object_at(&self, pointer: Pointer) -> Option<(ObjectKind, u64)> {
        let object = &self.objects[self.find(pointer)?];
        (object.start == pointer.address && object.life != Life::Freed).then_some((object.kind, object.size))
    }

    /// Whether both addresses lie within the object of `pointer`, or at its end. It may have been freed.
    pub fn is_in_bounds(&self, pointer: Pointer, other: u64) -> bool {
        self.find(pointer).map(|id| &self.objects[id]).is_some_and(|object| {
            let bounds = object.start..=object.start + object.size;
            object.kind == ObjectKind::External || bounds.contains(&pointer.address) && bounds.contains(&other)
        })
    }

    /// `pointer` must be the start of an object, for this and the next two.
    pub fn free(&mut self, pointer: Pointer) {
        let Some(object) = self.find(pointer).map(|id| &mut self.objects[id]) else { return };
        self.in_use -= std::mem::take(&mut object.bytes).len() as u64;
        object.life = Life::Freed;
    }

    pub fn make_constant(&mut self, pointer: Pointer) {
        self.objects[pointer.object].kind = ObjectKind::Constant;
    }

    /// Starts or ends a stack slot's lifetime, and forgets what it held.
    pub fn set_live(&mut self, pointer: Pointer, is_live: bool) {
        let object = &mut self.objects[pointer.object];
        if object.life != Life::Freed {
            object.life = if is_live { Life::Live } else { Life::Dormant };
            object.bytes.fill(Byte::UNDEF);
        }
    }

    fn locate(&self, access: &str, pointer: Pointer, size: u64, align: Align) -> Run<(ObjectId, Range<usize>)> {
        let fault = |why: &str| undefined(format!("{access} of {size} bytes {why}"));
        let Some(id) = self.find(pointer) else {
            return fault(if pointer.address == 0 { "through a null pointer" } else { "at an address in no object" });
        };
        let object = &self.objects[id];
        let offset = pointer.address.wrapping_sub(object.start);
        match object.life {
            _ if object.kind == ObjectKind::External => unsupported("variables from outside the module"),
            Life::Freed => fault("in memory that has been freed"),
            Life::Dormant => fault("in a stack slot outside of its lifetime"),
            Life::Live if offset.checked_add(size).is_none_or(|end| end > object.size) => {
                fault(&format!("at offset {} of an object of {} bytes", offset as i64, object.size))
            }
            Life::Live if Align::of(pointer.address) < align => fault(&format!("is not aligned to {}", align.bytes())),
            Life::Live => Ok((id, offset as usize..(offset + size) as usize)),
        }
    }

    pub fn read(&self, pointer: Pointer, size: u64, align: Align) -> Run<&[Byte]> {
        if size == 0 {
            return Ok(&[]);
        }
        self.locate("a read", pointer, size, align).map(|(id, range)| &self.objects[id].bytes[range])
    }

    pub fn write(&mut self, pointer: Pointer, size: u64, align: Align) -> Run<&mut [Byte]> {
        if size == 0 {
            return Ok(&mut []);
        }
        let (id, range) = self.locate("a write", pointer, size, align)?;
        let object = &mut self.objects[id];
        if object.kind == ObjectKind::Constant {
            undefined("a write to a constant")
        } else {
            Ok(&mut object.bytes[range])
        }
    }

    pub fn fill(&mut self, pointer: Pointer, size: u64, byte: Byte) -> Run<()> {
        self.write(pointer, size, Align::ONE).map(|bytes| bytes.fill(byte))
    }

    /// The two may overlap.
    pub fn copy(&mut self, to: Pointer, from: Pointer, size: u64) -> Run<()> {
        let bytes = self.read(from, size, Align::ONE)?.to_vec();
        self.write(to, size, Align::ONE).map(|target| target.copy_from_slice(&bytes))
    }

    /// Up to `limit` defined bytes; with `is_string`, only those before a zero.
    pub fn text(&self, pointer: Pointer, limit: u64, is_string: bool) -> Run<Vec<u8>> {
        let mut text = Vec::new();
        for offset in 0..limit {
            match self.read(pointer.plus(offset), 1, Align::ONE)?[0] {
                Byte { poison: true, .. } => return undefined("the C library reads poison"),
                Byte { value: 0, .. } if is_string => break,
                Byte { value, .. } => text.push(value),
            }
        }
        Ok(text)
    }
}
