//! Numbers, and the attributes that hold many of them.

use super::{Parser, hex_bytes};
use crate::*;
use terrace_support::{Result, WideInt};

/// A number or a boolean, whose type comes later in the text.
#[derive(Clone, Copy)]
pub(super) struct Literal<'s> {
    pub text: &'s str,
    negative: bool,
    offset: u32,
}

/// Nested lists of literals.
#[derive(Default)]
struct Nest<'s> {
    offset: usize,
    /// `None` for a lone element.
    shape: Option<Vec<i64>>,
    numbers: Vec<Literal<'s>>,
    pairs: usize,
    strings: Vec<Attr>,
}

impl<'s> Parser<'s> {
    pub(super) fn literal(&mut self) -> Result<Literal<'s>> {
        let (offset, negative) = (self.at as u32, self.eat("-"));
        let length = match self.peek_word() {
            word @ ("true" | "false") if !negative => word.len(),
            _ => self.number_length(),
        };
        if length == 0 {
            self.error("expected a number")
        } else {
            Ok(Literal { text: self.take(length), negative, offset })
        }
    }

    pub(super) fn number(&self, Literal { text, negative, offset }: Literal, ty: Type) -> Result<WideInt> {
        let fail = |message: String| self.error_at(offset as usize, message);
        let (width, hex) = (ty.width().max(1), text.strip_prefix("0x"));
        match ty.kind() {
            _ if matches!(text, "true" | "false") && ty.width() == 1 => {
                return Ok(WideInt::from_u64(1, (text == "true").into()));
            }
            _ if matches!(text, "true" | "false") => return fail(format!("`{text}` is of type `i1`, not `{ty}`")),
            TypeKind::Float(format) if text.contains('.') => {
                let value: f64 = text.parse().unwrap_or_default();
                return Ok(WideInt::from_u128(width, format.encode(if negative { -value } else { value })));
            }
            TypeKind::Float(_) if hex.is_none() || negative => {
                return fail("expected a float with a `.`, or its bits in hexadecimal".into());
            }
            _ if text.contains('.') || !ty.is_number() => return fail(format!("this number cannot be of type `{ty}`")),
            _ => {}
        }
        let radix = if hex.is_some() { 16 } else { 10 };
        let digits = hex.unwrap_or(text);
        let magnitude = match u64::from_str_radix(digits, radix) {
            Ok(small) => Some(WideInt::from_u64(width, small)).filter(|_| 64 - small.leading_zeros() <= ty.width()),
            Err(_) if digits.trim_start_matches('0').len() > width as usize => None,
            Err(_) => WideInt::parse(digits.len() as u32 * 4, digits, radix)
                .filter(|wide| wide.active_bits() <= width)
                .map(|wide| wide.zext(width)),
        };
        let is_signed = matches!(ty.kind(), TypeKind::Index | TypeKind::Int(_, Signedness::Signed));
        match magnitude.map(|magnitude| if negative { -&magnitude } else { magnitude }) {
            Some(bits) if negative && !ty.is_unsigned() && (bits.is_negative() || bits.is_zero()) => Ok(bits),
            Some(bits) if !(negative || is_signed && bits.is_negative()) => Ok(bits),
            _ => fail(format!("this number does not fit in `{ty}`")),
        }
    }

    pub(super) fn dense_array(&mut self) -> Result<AttrKind> {
        let ty = self.ty()?;
        if !(ty.is_int() || ty.is_float()) || !matches!(ty.width(), 1 | 8 | 16 | 32 | 64) {
            return self.error("expected the elements of an `array` to be numbers of 1, 8, 16, 32 or 64 bits");
        }
        let number =
            |p: &mut Self| p.literal().and_then(|literal| p.number(literal, ty)).map(|bits| bits.to_i64().unwrap_or(0));
        Ok(AttrKind::DenseArray(ty, self.after(":", |p| p.separated(number))?.unwrap_or_default()))
    }

    pub(super) fn elements_type(&mut self, known: Option<Type>) -> Result<Type> {
        let start = self.at;
        let ty = known.map_or_else(|| self.expect(":").and_then(|()| self.ty()), Ok)?;
        match ty.is_static() {
            true if ty.count() == DYNAMIC => self.error_at(start, "expected a type with fewer than 2^63 elements"),
            true => Ok(ty),
            false => self.error_at(start, "expected a type with a static shape"),
        }
    }

    /// Returns the shape of what it read.
    fn nest_level(&mut self, nest: &mut Nest<'s>) -> Result<Vec<i64>> {
        match self.peek() {
            b'[' => {
                let (start, mut inner) = (self.at, None);
                let items = self.nested(|p| {
                    p.list("[]", |p| {
                        let shape = p.nest_level(nest)?;
                        let agrees = *inner.get_or_insert_with(|| shape.clone()) == shape;
                        if agrees {
                            Ok(())
                        } else {
                            p.error_at(start, "expected the items of this list to have one shape")
                        }
                    })
                })?;
                return Ok([vec![items.len() as i64], inner.unwrap_or_default()].concat());
            }
            b'(' => {
                nest.numbers
                    .extend(self.enclosed("()", |p| Ok([p.literal()?, p.expect(",").and_then(|()| p.literal())?]))?);
                nest.pairs += 1;
            }
            b'"' => nest.strings.push(self.string_attr()?),
            _ => nest.numbers.push(self.literal()?),
        }
        Ok(Vec::new())
    }

    fn nest(&mut self) -> Result<Nest<'s>> {
        let mut nest = Nest { offset: self.at, ..Nest::default() };
        if !self.sees(">") {
            nest.shape = Some(self.nest_level(&mut nest)?).filter(|shape| !shape.is_empty());
        }
        Ok(nest)
    }

    fn elements(&self, nest: Nest, ty: Type) -> Result<Attr> {
        let fail = |message: String| self.error_at(nest.offset, message);
        let (part, count) = (ty.element().part(), ty.count() as usize);
        if nest.shape.as_ref().is_some_and(|shape| shape != ty.shape())
            || nest.numbers.len() + nest.strings.len() == 0 && count != 0
        {
            return fail(format!("expected the elements to have the shape of `{ty}`"));
        }
        if !part.is_number() {
            return if nest.numbers.is_empty() {
                Ok(Attr::new(AttrKind::DenseStrings(nest.strings, ty)))
            } else {
                fail("expected strings".into())
            };
        }
        if let Some(text) = nest.strings.first() {
            let size = Dense::element_size(ty);
            return match hex_bytes(text.text()).filter(|_| nest.shape.is_none()) {
                Some(bytes) if part.width() == 1 && matches!(bytes[..], [0 | 255]) => {
                    Ok(Attr::dense(ty, vec![bytes[0] & 1]))
                }
                Some(bytes) if part.width() == 1 && bytes.len() == count.div_ceil(8) => {
                    Ok(Attr::dense(ty, (0..count).map(|bit| bytes[bit / 8] >> (bit % 8) & 1).collect()))
                }
                Some(bytes) if bytes.len() == size || Some(bytes.len()) == size.checked_mul(count) => {
                    Ok(Attr::dense(ty, bytes))
                }
                _ => fail(format!("expected the bytes of `{ty}` in hexadecimal")),
            };
        }
        if nest.pairs * 2 != if ty.element().is_complex() { nest.numbers.len() } else { 0 } {
            return fail(format!("expected elements of type `{}`", ty.element()));
        }
        let mut bytes = Vec::new();
        for &literal in &nest.numbers {
            bytes.extend(self.number(literal, part)?.le_bytes().take(Dense::part_size(ty)));
        }
        Ok(Attr::dense(ty, bytes))
    }

    pub(super) fn dense_elements(&mut self, known: Option<Type>) -> Result<Attr> {
        let (nest, ty) = (self.enclosed("<>", Self::nest)?, self.elements_type(known)?);
        self.elements(nest, ty)
    }

    pub(super) fn sparse_elements(&mut self, known: Option<Type>) -> Result<AttrKind> {
        let start = self.at;
        let (indices, values) =
            self.enclosed("<>", |p| Ok((p.nest()?, p.after(",", Self::nest)?.unwrap_or_default())))?;
        let ty = self.elements_type(known)?;
        let shape = indices.shape.clone().unwrap_or_else(|| vec![indices.numbers.len() as i64, ty.rank() as i64]);
        let indices = self.elements(indices, Type::tensor(&shape, Type::I64))?;
        let values = self.elements(values, Type::tensor(&shape[..1], ty.element()))?;
        let mut coordinates = indices.ints().into_iter().zip(ty.shape().iter().cycle());
        if product(&shape[1..]) != ty.rank() as i64 || coordinates.any(|(index, size)| !(0..*size).contains(&index)) {
            return self.error_at(start, format!("expected the indices to lie within `{ty}`"));
        }
        Ok(AttrKind::SparseElements { indices, values, ty })
    }
}
