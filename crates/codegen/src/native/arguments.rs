//! Where arguments go, once the legalizer has reduced them to scalars and vectors.

use terrace_ir::*;
use terrace_machine::Reg;
use terrace_support::{Diagnostic, Result, SmallVec};

/// Offsets count from the stack pointer at the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgPlace {
    Reg(Reg),
    Stack(u32),
    /// The argument points to an object, of which this many bytes are copied to the stack.
    Copied {
        offset: u32,
        size: u32,
    },
}

/// Places one call's arguments, in order.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    pub places: SmallVec<[ArgPlace; 8]>,
    pub general_count: u32,
    pub vector_count: u32,
    pub stack_size: u32,
    pub stack_align: u32,
    /// The offsets of the next arguments, which are further parts of one that went to the stack, and the size of each.
    following: (std::ops::Range<u32>, u32),
    pub is_variadic: bool,
    pub call_conv: CallConv,
}

/// A target's rules for calls.
pub trait Convention {
    /// Refuses a calling convention that the target lacks.
    fn start(arguments: &mut Arguments) -> Result<()>;

    /// The place of the next argument. `attrs` are those on the call and on the callee.
    fn place(arguments: &mut Arguments, module: &Module, ty: Type, attrs: [&AttrSet; 2]) -> Result<ArgPlace>;

    /// The register of each part of a result; `None` if they do not all fit.
    fn result_registers(parts: &[Type]) -> Option<SmallVec<[Reg; 4]>>;
}

#[inline]
pub fn either_has(attrs: [&AttrSet; 2], attr: Attr) -> bool {
    attrs[0].has(attr) || attrs[1].has(attr)
}

/// The illegal type of which an argument is the first leaf.
#[inline]
pub fn original_type(attrs: [&AttrSet; 2]) -> Option<Type> {
    attrs[0].ty(Attr::ElementType)
}

pub fn call_conv_of(module: &Module, function: &Function) -> CallConv {
    module.global(function.id).as_function().map_or(CallConv::C, |info| info.call_conv)
}

impl Arguments {
    #[inline]
    pub fn new<C: Convention>(call_conv: CallConv, signature: &FunctionType) -> Result<Self> {
        let mut arguments = Self { call_conv, is_variadic: signature.variadic, ..Self::default() };
        C::start(&mut arguments)?;
        Ok(arguments)
    }

    #[inline]
    pub fn add<C: Convention>(&mut self, module: &Module, ty: Type, attrs: [&AttrSet; 2]) -> Result<()> {
        let foreign = [Attr::InAlloca, Attr::Preallocated, Attr::SwiftError, Attr::SwiftSelf, Attr::SwiftAsync];
        if let Some(attr) = foreign.into_iter().find(|&attr| either_has(attrs, attr)) {
            return Err(Diagnostic::unsupported(format!("a `{}` argument", attr.keyword())));
        }
        let place = self.next_part_on_stack().map_or_else(|| C::place(self, module, ty, attrs), Ok)?;
        self.places.push(place);
        Ok(())
    }

    /// The place of a `byval` argument; `None` for any other.
    #[inline]
    pub fn reserve_object(&mut self, module: &Module, attrs: [&AttrSet; 2]) -> Option<Result<ArgPlace>> {
        let object = attrs[0].ty(Attr::ByVal).or(attrs[1].ty(Attr::ByVal))?;
        let align = attrs[0].align().or(attrs[1].align()).unwrap_or_else(|| module.abi_align(object));
        let size = u32::try_from(module.alloc_size(object)).unwrap_or(u32::MAX);
        Some(self.reserve(size, align.bytes().min(1 << 30) as u32).map(|offset| ArgPlace::Copied { offset, size }))
    }

    /// Takes room on the stack, in whole words.
    pub fn reserve(&mut self, size: u32, align: u32) -> Result<u32> {
        let offset = self.stack_size.next_multiple_of(align.max(8));
        let end = offset.checked_add(size).filter(|&end| end < 1 << 30);
        self.stack_size =
            end.ok_or_else(|| Diagnostic::unsupported("more than 1 GiB of arguments"))?.next_multiple_of(8);
        self.stack_align = self.stack_align.max(align);
        Ok(offset)
    }

    /// Takes room on the stack for an argument and the `count - 1` after it, which lie as in memory.
    pub fn reserve_parts(&mut self, count: u32, size: u32, align: u32) -> Result<ArgPlace> {
        let offset = self.reserve(count.saturating_mul(size), align)?;
        self.following = (offset + size..offset + count * size, size);
        Ok(ArgPlace::Stack(offset))
    }

    #[inline]
    fn next_part_on_stack(&mut self) -> Option<ArgPlace> {
        let (offsets, size) = &mut self.following;
        (offsets.start < offsets.end).then_some(ArgPlace::Stack(offsets.start)).inspect(|_| offsets.start += *size)
    }

    /// The largest access at the stack argument `index` that stays clear of the next.
    pub(super) fn room_at(&self, index: usize) -> u32 {
        let mut offsets = self.places[index..].iter().filter_map(|place| match *place {
            ArgPlace::Stack(offset) | ArgPlace::Copied { offset, .. } => Some(offset),
            ArgPlace::Reg(_) => None,
        });
        let own = offsets.next().unwrap_or(0);
        1 << (offsets.next().unwrap_or(self.stack_size) - own).ilog2()
    }

    /// The registers that hold arguments.
    pub fn registers(&self) -> terrace_machine::RegSet {
        let regs =
            self.places.iter().filter_map(|place| if let &ArgPlace::Reg(reg) = place { Some(reg) } else { None });
        regs.fold(Default::default(), |all, reg| all | reg.into())
    }
}
