//! Lays constants out in memory.

use super::address::not_linkable;
use super::{Addresses, ModuleEmitter};
use terrace_ir::{ConstantKind, Module, Opcode, Type, Value};
use terrace_mc::{self as mc, Stream};
use terrace_support::{Diagnostic, Result};

/// The most bytes that an initializer may have before its last one that is not zero.
const MAX_DATA_BYTES: u64 = 1 << 32;

/// A constant in memory.
#[derive(Default)]
pub struct Image {
    pub size: u64,
    /// The rest, up to `size`, are zeros.
    pub bytes: Vec<u8>,
    /// Offsets and sizes of what the linker fills in, in order.
    pub addresses: Vec<(u64, u8, mc::Value)>,
}

impl Image {
    pub fn is_zero(&self) -> bool {
        self.bytes.is_empty() && self.addresses.is_empty()
    }

    /// Sets the `width` bits that start `bit` bits past byte `offset`.
    fn put(&mut self, offset: u64, bit: u64, width: u64, bytes: impl IntoIterator<Item = u8>) -> Result<()> {
        let (offset, shift) = (offset + bit / 8, bit % 8);
        for (index, byte) in (0..width.div_ceil(8)).zip(bytes) {
            let bits = u16::from(byte & terrace_ir::low_mask((width - index * 8).min(8) as u32) as u8) << shift;
            for (position, part) in (offset + index..).zip(bits.to_le_bytes()).filter(|&(_, part)| part != 0) {
                self.reach(position + 1)?[position as usize] |= part;
            }
        }
        Ok(())
    }

    fn reach(&mut self, end: u64) -> Result<&mut [u8]> {
        if end > MAX_DATA_BYTES {
            return Err(Diagnostic::unsupported("an initializer of more than 4 GiB"));
        }
        self.bytes.resize(self.bytes.len().max(end as usize), 0);
        Ok(&mut self.bytes)
    }

    pub(super) fn emit(&self, stream: &mut Stream) {
        let emit_plain = |stream: &mut Stream, start: u64, end: u64| {
            let known = |offset: u64| offset.min(self.bytes.len() as u64) as usize;
            let bytes = &self.bytes[known(start)..known(end)];
            stream.bytes(bytes);
            if end - start > bytes.len() as u64 {
                stream.zeros(end - start - bytes.len() as u64);
            }
        };
        let mut done = 0;
        for &(offset, size, value) in &self.addresses {
            emit_plain(stream, done, offset);
            stream.value(value, size);
            done = offset + u64::from(size);
        }
        emit_plain(stream, done, self.size);
    }
}

impl ModuleEmitter<'_> {
    pub fn constant_bytes(&self, constant: Value) -> Option<Vec<u8>> {
        Image::plain_bytes(self.module, self, constant)
    }

    pub(super) fn lay_out(&self, constant: Value) -> Result<Image> {
        Image::of(self.module, self, constant)
    }
}

impl Image {
    /// The bytes that a store of the constant writes, or `None` if it holds an address. Undefined bits are zero.
    pub fn plain_bytes(module: &Module, addresses: &impl Addresses, constant: Value) -> Option<Vec<u8>> {
        let mut image = Self::of(module, addresses, constant).ok().filter(|image| image.addresses.is_empty())?;
        image.bytes.resize(module.store_size(module.type_of(constant)) as usize, 0);
        Some(image.bytes)
    }

    /// The size of a character, if this is a string of type `ty` whose only zero is its last.
    pub fn character_size(&self, module: &Module, ty: Type) -> Option<usize> {
        let size = module.data_element_size(ty).filter(|&size| size <= 4)?;
        let characters = self.bytes.chunks(size).take_while(|character| character.iter().any(|&byte| byte != 0));
        ((characters.count() as u64 + 1) * size as u64 == self.size).then_some(size)
    }

    pub fn of(module: &Module, addresses: &impl Addresses, constant: Value) -> Result<Image> {
        let mut image = Image { size: module.alloc_size(module.type_of(constant)), ..Image::default() };
        if image.size > 1 << 60 {
            return Err(Diagnostic::invalid("the variable is larger than the address space"));
        }
        // Each entry is a constant, its offset, and its next element.
        let mut open = vec![(constant, 0, 0)];
        while let Some((constant, offset, next)) = open.pop() {
            let ty = module.type_of(constant);
            match module.constant_kind(constant) {
                Some(ConstantKind::Zero | ConstantKind::Undef | ConstantKind::Poison) => {}
                Some(ConstantKind::Data(bytes)) => {
                    image.reach(offset + bytes.len() as u64)?[offset as usize..].copy_from_slice(bytes);
                }
                Some(ConstantKind::Aggregate(_) | ConstantKind::Splat(_)) if ty.is_vector() => {
                    // Lanes follow each other bit by bit, without padding.
                    let width = u64::from(module.scalar_bits(ty));
                    for (lane, index) in
                        (0..ty.lanes().into()).filter_map(|index| module.element(constant, index)).zip(0..)
                    {
                        image.put_scalar(module, addresses, lane, offset, index * width)?;
                    }
                }
                Some(ConstantKind::Aggregate(elements)) => {
                    if next < elements.len() && module.store_size(ty) != 0 {
                        open.push((constant, offset, next + 1));
                        open.push((elements[next], offset + module.element_offset(ty, next as u64), 0));
                    }
                }
                Some(ConstantKind::Expr(expr)) if expr.op.opcode == Opcode::BitCast => {
                    open.push((expr.operands[0], offset, 0));
                }
                _ => image.put_scalar(module, addresses, constant, offset, 0)?,
            }
        }
        Ok(image)
    }

    fn put_scalar(
        &mut self,
        module: &Module,
        addresses: &impl Addresses,
        scalar: Value,
        offset: u64,
        bit: u64,
    ) -> Result<()> {
        let ty = module.type_of(scalar);
        let width = u64::from(module.scalar_bits(ty));
        if let Some(bits) = module.as_bits(scalar) {
            return self.put(offset, bit, width, bits.to_le_bytes());
        }
        if let Some(words) = module.int_words(scalar) {
            return self.put(offset, bit, width, words.iter().flat_map(|word| word.to_le_bytes()));
        }
        let value = addresses.of_constant(module, scalar)?;
        let is_plain_pointer =
            || module.as_expr(scalar).is_some_and(|expr| module.type_of(expr.operands[0]) == Type::PTR);
        match value.as_constant() {
            _ if width > 64 && !is_plain_pointer() => {
                Err(Diagnostic::unsupported("arithmetic on more than 64 bits in an initializer"))
            }
            Some(number) => self.put(offset, bit, width.min(64), number.to_le_bytes()),
            None if width < 8 || !width.is_power_of_two() || !bit.is_multiple_of(8) => {
                Err(not_linkable(&format!("an address of {width} bits")))
            }
            None => {
                self.addresses.push((offset + bit / 8, (width / 8).min(8) as u8, value));
                Ok(())
            }
        }
    }
}
