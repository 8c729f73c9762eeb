//! Operands and constants.

use super::{Name, Parser, Token, TokenKind, decimal};
use crate::construct;
use crate::text::floats;
use terrace_ir::*;
use terrace_support::{Diagnostic, Result, WideInt};

fn hexadecimal(digits: &[u8]) -> Option<u64> {
    digits
        .iter()
        .try_fold(0u64, |value, &digit| Some(value.checked_mul(16)? | u64::from(char::from(digit).to_digit(16)?)))
}

impl<'a> Parser<'a> {
    #[inline]
    pub(super) fn typed_value(&mut self) -> Result<(Value, Type)> {
        let ty = self.ty()?;
        Ok((self.value(ty)?, ty))
    }

    #[inline]
    pub(super) fn value(&mut self, ty: Type) -> Result<Value> {
        match self.token.kind {
            TokenKind::Local if self.body.is_open => self.local(ty),
            _ if ty == Type::METADATA && self.body.is_open => Ok(self.metadata()?.into()),
            _ => self.constant(ty),
        }
    }

    pub(super) fn typed_constant(&mut self) -> Result<Value> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    #[inline]
    pub(super) fn constant(&mut self, ty: Type) -> Result<Value> {
        match self.token.kind {
            TokenKind::Integer if ty.is_int() => self.integer(ty),
            TokenKind::Float if ty.is_float() => self.float(ty),
            TokenKind::Global if ty.is_ptr() => Ok(self.global_reference(ty)?.into()),
            _ => {
                let (offset, value) = (self.token.offset, self.nested(|parser| parser.other_constant(ty))?);
                let actual = self.module.type_of(value);
                if actual == ty { Ok(value) } else { Err(self.wrong_type(offset, ty, actual)) }
            }
        }
    }

    #[cold]
    pub(super) fn wrong_type(&self, offset: usize, expected: Type, actual: Type) -> Diagnostic {
        self.error_at(
            offset,
            format!("expected a value of type {}, but this has type {}", self.shown(expected), self.shown(actual)),
        )
    }

    #[cold]
    fn expected_value(&self, ty: Type) -> Diagnostic {
        self.expected(&format!("a {} of type {}", if self.body.is_open { "value" } else { "constant" }, self.shown(ty)))
    }

    /// Digits that do not fit are dropped, as LLVM drops them.
    #[inline]
    pub(super) fn integer(&mut self, ty: Type) -> Result<Value> {
        let digits = self.token.text.strip_prefix(b"-");
        match decimal(digits.unwrap_or(self.token.text)).and_then(|magnitude| i64::try_from(magnitude).ok()) {
            Some(magnitude) if self.token.kind == TokenKind::Integer => {
                self.advance();
                Ok(self.module.int(ty, if digits.is_some() { -magnitude } else { magnitude }))
            }
            _ => self.wide_integer().map(|value| self.module.int_from_words(ty, value.sext(ty.width()).words(), false)),
        }
    }

    /// An integer of any size, as a signed number with bits to spare.
    pub(super) fn wide_integer(&mut self) -> Result<WideInt> {
        let text = str::from_utf8(self.token.text).unwrap_or_default();
        let bits = u32::try_from(4 * text.len() + 1).ok().filter(|&bits| bits <= 2 * Type::MAX_INT_WIDTH);
        let value = bits.and_then(|bits| match (self.token.kind, text.split_at_checked(3)) {
            (TokenKind::Integer, _) => WideInt::parse(bits, text, 10),
            (TokenKind::Word, Some(("u0x", digits))) => WideInt::parse(bits, digits, 16),
            // The highest bit that is set is the sign.
            (TokenKind::Word, Some(("s0x", digits))) => {
                WideInt::parse(bits, digits, 16).map(|value| value.zext(value.active_bits().max(1)).sext(bits))
            }
            _ => None,
        });
        let value = value.ok_or_else(|| self.expected("an integer"))?;
        self.advance();
        Ok(value)
    }

    fn float(&mut self, ty: Type) -> Result<Value> {
        let pair = |high: &[u8], low: &[u8]| Some(u128::from(hexadecimal(high)?) << 64 | u128::from(hexadecimal(low)?));
        let narrowed =
            |double: Option<u64>| floats::from_double(ty, double.filter(|_| ty.width() <= 64)?).map(u128::from);
        let bits = match (self.token.text.strip_prefix(b"0x"), ty) {
            (Some([b'H', digits @ ..]), Type::HALF) | (Some([b'R', digits @ ..]), Type::BFLOAT) => {
                pair(&[], digits).filter(|&bits| bits < 1 << 16)
            }
            (Some([b'K', digits @ ..]), Type::X86_FP80) => {
                let (high, low) = digits.split_at(digits.len().min(4));
                pair(high, low)
            }
            (Some([b'L', digits @ ..]), Type::FP128) | (Some([b'M', digits @ ..]), Type::PPC_FP128) => {
                let (low, high) = digits.split_at_checked(16).unwrap_or((&[], digits));
                pair(high, low)
            }
            (Some(digits), _) => narrowed(hexadecimal(digits)),
            (None, _) => {
                narrowed(str::from_utf8(self.token.text).ok().and_then(|text| text.parse().ok()).map(f64::to_bits))
            }
        };
        let bits = bits.ok_or_else(|| self.expected(&format!("a number that `{ty}` can hold exactly")))?;
        self.advance();
        Ok(self.module.float(ty, bits))
    }

    pub(super) fn global_named(&self, token: &Token<'a>) -> Result<GlobalId> {
        let name = Name::of(token);
        self.globals.get(&name).copied().ok_or_else(|| self.error_at(token.offset, format!("`@{name}` is not defined")))
    }

    /// The first use of a global that has not been parsed yet tells its address space.
    fn global_reference(&mut self, ty: Type) -> Result<GlobalId> {
        let token = self.take(TokenKind::Global, "a global")?;
        let id = self.global_named(&token)?;
        self.settle_address_space(id, ty.address_space(), token.offset).map(|()| id)
    }

    fn other_constant(&mut self, ty: Type) -> Result<Value> {
        let offset = self.token.offset;
        let is_plain = !ty.is_function() && ty != Type::LABEL && ty != Type::METADATA;
        let value = match (self.token.kind, self.word()) {
            (TokenKind::Punctuation(b'[' | b'{' | b'<'), _) => return self.aggregate(ty),
            (_, b"true") => Value::TRUE,
            (_, b"false") => Value::FALSE,
            (_, b"undef") if is_plain => self.module.undef(ty),
            (_, b"poison") if is_plain => self.module.poison(ty),
            (_, b"null") if ty.is_ptr() => self.module.zero(ty),
            (_, b"none") if ty == Type::TOKEN => self.module.zero(ty),
            (_, b"zeroinitializer") => self.placed(offset, construct::zero(&self.module, ty))?,
            (_, [b'u' | b's', b'0', b'x', ..]) if ty.is_int() => return self.integer(ty),
            _ => return self.worded_constant(ty),
        };
        self.advance();
        Ok(value)
    }

    fn aggregate(&mut self, ty: Type) -> Result<Value> {
        let offset = self.token.offset;
        let (open, close) = match ty {
            _ if ty.is_struct() => (b'{', b'}'),
            _ if ty.is_array() => (b'[', b']'),
            _ => (b'<', b'>'),
        };
        let packed = ty.is_struct() && self.module.struct_type(ty).packed;
        if packed && !self.eat(b'<') || !self.eat(open) {
            return Err(self.expected_value(ty));
        }
        let elements = self.collect_until(close, Self::typed_constant)?;
        if packed {
            self.expect(b'>')?;
        }
        let value = self.placed(offset, construct::aggregate(&self.module, ty, &elements))?;
        Ok(if elements.is_empty() && ty.is_array() { self.module.poison(ty) } else { value })
    }

    #[inline(never)]
    fn worded_constant(&mut self, ty: Type) -> Result<Value> {
        let (offset, word) = (self.token.offset, self.word());
        let known = match word {
            b"c" => true,
            b"splat" => ty.is_vector(),
            b"blockaddress" | b"dso_local_equivalent" | b"no_cfi" | b"ptrauth" => ty.is_ptr(),
            _ => false,
        };
        if !known {
            return self.expression()?.ok_or_else(|| self.expected_value(ty));
        }
        self.advance();
        match word {
            b"c" => {
                let bytes = self.string()?;
                Ok(self.module.byte_array(bytes))
            }
            b"splat" => {
                let lane = self.in_parentheses(Self::typed_constant)?;
                let actual = self.module.type_of(lane);
                if actual == ty.scalar() {
                    Ok(self.module.splat(ty, lane))
                } else {
                    Err(self.wrong_type(offset, ty.scalar(), actual))
                }
            }
            b"blockaddress" => self.in_parentheses(|parser| {
                let function = parser.global_reference(ty)?;
                parser.expect(b',')?;
                let label = parser.take(TokenKind::Local, "a block")?;
                let tag = parser.block_addresses.tag(function, &label);
                Ok(parser.module.pool(ty, ConstantKind::BlockAddress(function, tag)))
            }),
            b"ptrauth" => {
                self.expect(b'(')?;
                let parts = self.collect_until(b')', Self::typed_constant)?;
                self.placed(offset, construct::pointer_auth(&self.module, &parts))
            }
            _ => {
                let kind = if word == b"no_cfi" { ConstantKind::NoCfi } else { ConstantKind::DsoLocalEquivalent };
                self.global_reference(ty).map(|global| self.module.pool(ty, kind(global)))
            }
        }
    }

    /// A constant expression, if one starts here.
    pub(super) fn expression(&mut self) -> Result<Option<Value>> {
        let offset = self.token.offset;
        let Some(opcode) = self.eat_keyword(super::instructions::opcode_named) else { return Ok(None) };
        if !construct::is_expression_opcode(opcode) {
            return Err(self.error_at(offset, format!("`{}` cannot be a constant expression", opcode.keyword())));
        }
        let flags = self.flags(opcode);
        let in_range = (opcode == Opcode::Gep && self.eat_word("inrange")).then(|| self.in_range()).transpose()?;
        self.expect(b'(')?;
        let source =
            (opcode == Opcode::Gep).then(|| self.ty().and_then(|ty| self.expect(b',').map(|()| ty))).transpose()?;
        let mut operands = vec![self.typed_constant()?];
        while self.eat(b',') {
            operands.push(self.typed_constant()?);
        }
        let target = opcode.is_cast().then(|| self.expect_word("to").and_then(|()| self.ty())).transpose()?;
        self.expect(b')')?;

        let (module, types) = (&self.module, construct::constant_types(&self.module, &operands));
        let op = match (source, target) {
            (Some(source), _) => construct::gep_op(module, source, flags, &operands, &types),
            (_, Some(target)) => Ok(Op::new(opcode, target)),
            _ => construct::derived_op(module, opcode, &operands, &types).map(|op| op.with_flags(flags)),
        };
        let bound = |bound| module.int(module.layout.index_int(types[0].scalar()), bound);
        let value = op.and_then(|op| {
            construct::expression(module, op, &operands, in_range.map(|(low, high)| (bound(low), bound(high))))
        });
        self.placed(offset, value).map(Some)
    }

    fn in_range(&mut self) -> Result<(i64, i64)> {
        self.in_parentheses(|parser| {
            let low = parser.signed()?;
            parser.expect(b',')?;
            Ok((low, parser.signed()?))
        })
    }
}
