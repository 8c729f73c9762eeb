//! Memory as separate objects, each with its bounds and its lifetime.
//!
//! An object's bytes lie in this process as they would in a compiled program, so the C library can work on them. Beside
//! them are a mask of the undefined bits and, for each aligned word, the object that a pointer stored there may reach.

mod contents;

pub(crate) use contents::Byte;

use crate::{Pointer, Run, undefined, unsupported};
use std::collections::BTreeMap;
use std::ptr::null_mut;
use terrace_ir::{Align, GlobalId};
use terrace_support::HashSet;

/// A place in the table of objects, and above it how often that place has been used. The top bit is clear.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ObjectId(pub u64);

impl ObjectId {
    pub const NONE: Self = Self(0);

    #[inline(always)]
    fn index(self) -> usize {
        self.0 as u32 as usize
    }
}

/// How large a value may be, and without the host, all of the heap.
const LIMIT: u64 = 1 << 28;
const STACK_SIZE: usize = 1 << 26;
const PAGE: u64 = 4096;
/// Without the host, addresses are made up, so that they are the same in each run and fit narrow pointers.
const FIRST_ADDRESS: u64 = 0x1_0000;

pub(crate) fn check_size(bytes: u64) -> Run<()> {
    if bytes <= LIMIT { Ok(()) } else { unsupported(format!("more than {} MB of memory", LIMIT >> 20)) }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ObjectKind {
    Variable,
    Constant,
    /// A variable that nothing defines.
    External,
    Stack,
    Heap,
    Function(GlobalId),
    /// The address of a function's block, by its tag.
    Block(GlobalId, u32),
}

/// The three planes of some memory.
#[derive(Clone, Copy)]
struct Planes {
    data: *mut u8,
    masks: *mut u8,
    origins: *mut ObjectId,
}

#[derive(Clone, Copy)]
struct Object {
    id: ObjectId,
    start: u64,
    size: u64,
    /// The size while that access is allowed, and else 0.
    readable: u64,
    writable: u64,
    planes: Planes,
    kind: ObjectKind,
    /// The C library has its address, and may have written anything to it.
    is_lent: bool,
}

impl Planes {
    const NONE: Self = Self { data: null_mut(), masks: null_mut(), origins: null_mut() };

    /// The data comes from `malloc`, so that the C library may take it over.
    fn new(size: usize, align: usize) -> Option<Self> {
        let mut planes = Self::NONE;
        // SAFETY: these only allocate, and `free` takes null.
        unsafe {
            libc::posix_memalign((&raw mut planes.data).cast(), align.max(16), size.checked_add(8)?);
            planes.masks = libc::calloc(size + 8, 1).cast();
            planes.origins = libc::calloc(size / 8 + 2, 8).cast();
            if planes.data.is_null() || planes.masks.is_null() || planes.origins.is_null() {
                planes.free(true);
                return None;
            }
        }
        Some(planes)
    }

    /// # Safety
    ///
    /// They must come from [`new`](Self::new), and not be used again.
    unsafe fn free(self, with_data: bool) {
        let all = [if with_data { self.data } else { null_mut() }, self.masks, self.origins.cast()];
        // SAFETY: the caller's promise.
        all.into_iter().for_each(|plane| unsafe { libc::free(plane.cast()) });
    }
}

pub(crate) struct Memory {
    /// Whether addresses are this process's own, and memory outside of any object may be the C library's.
    pub is_hosted: bool,
    /// The first has no bytes, and stands for [`ObjectId::NONE`].
    objects: Vec<Object>,
    vacant: Vec<u32>,
    /// The objects that are not on the stack.
    by_address: BTreeMap<u64, ObjectId>,
    /// In the order of their addresses.
    stack: Vec<ObjectId>,
    stack_planes: Planes,
    stack_start: u64,
    next_address: u64,
    in_use: u64,
    mapped_pages: HashSet<u64>,
}

impl Drop for Memory {
    fn drop(&mut self) {
        // The C library may still hold addresses, such as that of a stream's buffer.
        if !self.is_hosted {
            let planes = self.by_address.values().map(|id| self.objects[id.index()].planes).chain([self.stack_planes]);
            // SAFETY: each object that is not on the stack owns its planes.
            planes.for_each(|planes| unsafe { planes.free(true) });
        }
    }
}

impl Memory {
    pub fn new(is_hosted: bool) -> Run<Self> {
        let Some(stack_planes) = Planes::new(STACK_SIZE, PAGE as usize) else { return unsupported("so little memory") };
        let (id, planes, kind) = (ObjectId::NONE, Planes::NONE, ObjectKind::External);
        Ok(Self {
            is_hosted,
            objects: vec![Object { id, start: 0, size: 0, readable: 0, writable: 0, planes, kind, is_lent: false }],
            vacant: Vec::new(),
            by_address: BTreeMap::new(),
            stack: Vec::new(),
            stack_planes,
            stack_start: if is_hosted { stack_planes.data as u64 } else { FIRST_ADDRESS },
            next_address: FIRST_ADDRESS + STACK_SIZE as u64,
            in_use: 0,
            mapped_pages: HashSet::default(),
        })
    }

    #[inline]
    fn add(&mut self, kind: ObjectKind, start: u64, size: u64, planes: Planes) -> Pointer {
        let index = self.vacant.pop().map_or(self.objects.len(), |index| index as usize);
        let id = self.objects.get(index).map_or(ObjectId(index as u64), |vacant| vacant.id);
        let object = Object { id, start, size, readable: size, writable: size, planes, kind, is_lent: false };
        object.forget_contents();
        match self.objects.get_mut(index) {
            Some(place) => *place = object,
            None => self.objects.push(object),
        }
        Pointer { address: start, object: id }
    }

    /// Gives the place a new id, so that the pointers to the old object reach nothing.
    #[inline]
    fn vacate(&mut self, id: ObjectId) {
        let object = &mut self.objects[id.index()];
        object.id = ObjectId((id.0 + (1 << 32)) & u64::MAX >> 1);
        self.vacant.push(id.index() as u32);
    }

    /// The new object's bytes are undefined. A made-up address has just the alignment that is asked for, so that code
    /// which counts on more is caught.
    pub fn allocate(&mut self, kind: ObjectKind, size: u64, align: Align) -> Run<Pointer> {
        if !self.is_hosted {
            check_size(self.in_use.saturating_add(size))?;
        }
        let Some(planes) = Planes::new(size as usize, align.bytes() as usize) else {
            return unsupported("so much memory");
        };
        let start = if self.is_hosted { planes.data as u64 } else { align.round_up(self.next_address) | align.bytes() };
        (self.next_address, self.in_use) = (start + size + 1, self.in_use + size);
        // The C library may have freed a block that it was given.
        while let Some((_, &stale)) = self.by_address.range(start..=start + size).next() {
            self.remove(stale, false);
        }
        let pointer = self.add(kind, start, size, planes);
        self.by_address.insert(start, pointer.object);
        Ok(pointer)
    }

    /// An object without bytes, at an address of the caller's choice.
    pub fn mark(&mut self, kind: ObjectKind, address: u64) -> Pointer {
        let pointer = self.add(kind, address, 0, Planes::NONE);
        self.by_address.insert(address, pointer.object);
        pointer
    }

    /// `None` if the stack is full. Slots never share a word, and never touch.
    #[inline]
    pub fn push(&mut self, size: u64, align: Align) -> Option<Pointer> {
        let top = self
            .stack
            .last()
            .map(|id| &self.objects[id.index()])
            .map_or(self.stack_start, |top| top.start + top.size + 1);
        let start = align.max(Align(3)).round_up(top) | align.bytes();
        let offset = (start - self.stack_start) as usize;
        if (size as usize).checked_add(offset)? > STACK_SIZE {
            return None;
        }
        let Planes { data, masks, origins } = self.stack_planes;
        let planes = Planes {
            data: data.wrapping_add(offset),
            masks: masks.wrapping_add(offset),
            origins: origins.wrapping_add(offset / 8),
        };
        let pointer = self.add(ObjectKind::Stack, start, size, planes);
        self.stack.push(pointer.object);
        Some(pointer)
    }

    #[inline]
    pub fn stack_height(&self) -> usize {
        self.stack.len()
    }

    /// The height of the stack with this slot on top, if it is on the stack.
    pub fn height_with(&self, slot: Pointer) -> Option<usize> {
        self.stack.iter().rposition(|id| self.objects[id.index()].start == slot.address).map(|index| index + 1)
    }

    #[inline]
    pub fn pop_to(&mut self, height: usize) {
        while self.stack.len() > height
            && let Some(id) = self.stack.pop()
        {
            self.vacate(id);
        }
    }

    fn remove(&mut self, id: ObjectId, with_data: bool) {
        let Object { start, size, planes, .. } = self.objects[id.index()];
        self.by_address.remove(&start);
        self.in_use -= size;
        self.vacate(id);
        // SAFETY: the object owned its planes, and nothing reaches it any more.
        unsafe { planes.free(with_data) };
    }

    /// Frees a block of the heap, or without `with_data` leaves it to the C library.
    pub fn free(&mut self, block: Pointer, with_data: bool) {
        if let Some(&Object { id, kind: ObjectKind::Heap, .. }) = self.find(block) {
            self.remove(id, with_data);
        }
    }

    /// The object that `pointer` may reach, unless that has been freed.
    #[inline]
    fn find(&self, pointer: Pointer) -> Option<&Object> {
        if pointer.object == ObjectId::NONE {
            return self.find_by_address(pointer.address);
        }
        self.objects.get(pointer.object.index()).filter(|object| object.id == pointer.object)
    }

    fn find_by_address(&self, address: u64) -> Option<&Object> {
        let id = match address.wrapping_sub(self.stack_start) <= STACK_SIZE as u64 {
            true => {
                self.stack[self.stack.partition_point(|id| self.objects[id.index()].start <= address).checked_sub(1)?]
            }
            false => *self.by_address.range(..=address).next_back()?.1,
        };
        Some(&self.objects[id.index()]).filter(|object| address <= object.start + object.size)
    }

    /// The pointer that reaches whatever is at `address` now.
    pub fn pointer_to(&self, address: u64) -> Pointer {
        Pointer { address, object: self.find_by_address(address).map_or(ObjectId::NONE, |object| object.id) }
    }

    pub fn is_dangling(&self, pointer: Pointer) -> bool {
        pointer.object != ObjectId::NONE && self.find(pointer).is_none()
    }

    /// The kind and size of the object that starts at `pointer`, unless it has been freed.
    #[inline]
    pub fn object_at(&self, pointer: Pointer) -> Option<(ObjectKind, u64)> {
        self.find(pointer).filter(|object| object.start == pointer.address).map(|object| (object.kind, object.size))
    }

    /// The offset of `pointer` in its object, and the size of that.
    pub fn extent(&self, pointer: Pointer) -> Option<(i64, u64)> {
        self.find(pointer).map(|object| (pointer.address.wrapping_sub(object.start) as i64, object.size))
    }

    /// Whether both addresses lie within the object of `pointer`, or at its end. Nothing is known of the bounds of a
    /// freed object or of the C library's.
    #[inline]
    pub fn is_in_bounds(&self, pointer: Pointer, other: u64) -> bool {
        let Some(object) = self.find(pointer) else {
            return pointer.object != ObjectId::NONE || self.is_hosted && pointer.address >= PAGE;
        };
        let is_within = |address: u64| address.wrapping_sub(object.start) <= object.size;
        is_within(pointer.address) && is_within(other)
            || matches!(object.kind, ObjectKind::External | ObjectKind::Block(..))
    }

    /// Whether `pointer` is in no object, but in this process.
    pub fn is_foreign(&mut self, pointer: Pointer, size: u64) -> bool {
        let is_on_stack = pointer.address.wrapping_sub(self.stack_start) <= STACK_SIZE as u64;
        let Some(last) = pointer.address.checked_add(size.max(1) - 1) else { return false };
        let mut is_mapped = |page: u64| {
            // SAFETY: this only asks the system about one page.
            let asks = || unsafe { libc::msync((page * PAGE) as *mut _, 1, libc::MS_ASYNC) } == 0;
            self.mapped_pages.contains(&page) || asks() && self.mapped_pages.insert(page)
        };
        let may_be = self.is_hosted && pointer.object == ObjectId::NONE && !is_on_stack;
        may_be && (pointer.address / PAGE..=last / PAGE).all(&mut is_mapped) && self.find(pointer).is_none()
    }

    pub fn make_constant(&mut self, pointer: Pointer) {
        let object = &mut self.objects[pointer.object.index()];
        (object.kind, object.writable) = (ObjectKind::Constant, 0);
    }

    /// Starts or ends a stack slot's lifetime, and forgets what it held.
    pub fn set_live(&mut self, pointer: Pointer, is_live: bool) {
        if let Some(&Object { id, size, kind: ObjectKind::Stack, .. }) = self.find(pointer) {
            let (object, allowed) = (&mut self.objects[id.index()], if is_live { size } else { 0 });
            (object.readable, object.writable, object.is_lent) = (allowed, allowed, false);
            object.forget_contents();
        }
    }

    /// The place in the table of the object that an access falls in; `None` for the C library's memory.
    fn locate(&mut self, is_write: bool, pointer: Pointer, size: u64, align: Align) -> Run<Option<usize>> {
        let fault =
            |why: &str| undefined(format!("{} of {size} bytes {why}", if is_write { "a write" } else { "a read" }));
        let index = match self.find(pointer).copied() {
            None if pointer.object != ObjectId::NONE => return fault("in memory that has been freed"),
            None if pointer.address < PAGE => return fault("through a null pointer"),
            None if self.is_foreign(pointer, size) => None,
            None => return fault("at an address in no object"),
            Some(object) => {
                let offset = pointer.address.wrapping_sub(object.start);
                if object.kind == ObjectKind::External {
                    return unsupported("variables that nothing defines");
                } else if object.readable != object.size {
                    return fault("in a stack slot outside of its lifetime");
                } else if offset.checked_add(size).is_none_or(|end| end > object.size) {
                    return fault(&format!("at offset {} of an object of {} bytes", offset as i64, object.size));
                } else if is_write && object.kind == ObjectKind::Constant {
                    return undefined("a write to a constant");
                }
                Some(object.id.index())
            }
        };
        if Align::of(pointer.address) < align {
            fault(&format!("is not aligned to {}", align.bytes()))
        } else {
            Ok(index)
        }
    }

    /// Stops unless `size` bytes at `pointer` may be accessed.
    pub fn check(&mut self, is_write: bool, pointer: Pointer, size: u64) -> Run<()> {
        if size == 0 { Ok(()) } else { self.locate(is_write, pointer, size, Align::ONE).map(drop) }
    }
}
