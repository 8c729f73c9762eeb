//! The syntax of each instruction but the calls. Operands go to the body's list, and the operation is returned.

use super::{Parser, TokenKind, look_up};
use crate::construct;
use crate::text::keywords::flags_of;
use terrace_ir::*;
use terrace_support::Result;

/// Where opcodes share a keyword, this gives the first of them.
#[inline]
pub(super) fn opcode_named(word: &[u8]) -> Option<Opcode> {
    match word {
        b"load" => Some(Opcode::Load),
        b"store" => Some(Opcode::Store),
        b"call" => Some(Opcode::Call),
        b"getelementptr" => Some(Opcode::Gep),
        b"alloca" => Some(Opcode::Alloca),
        b"icmp" => Some(Opcode::ICmp),
        _ => {
            let mut written =
                Opcode::ALL.iter().filter(|opcode| opcode.class() != Class::Pseudo && **opcode != Opcode::Low);
            written.find(|opcode| opcode.keyword().as_bytes() == word).copied()
        }
    }
}

impl Parser<'_> {
    #[inline]
    pub(super) fn flags(&mut self, opcode: Opcode) -> Flags {
        let table = flags_of(opcode);
        std::iter::from_fn(|| self.eat_keyword(|word| look_up(table, word))).collect()
    }

    #[inline]
    pub(super) fn push_value(&mut self, ty: Type) -> Result<()> {
        let value = self.value(ty)?;
        self.body.operands.push(value);
        self.body.types.push(ty);
        Ok(())
    }

    #[inline]
    fn push_typed(&mut self) -> Result<Type> {
        let ty = self.ty()?;
        self.push_value(ty).map(|()| ty)
    }

    /// `count` typed operands, with commas between them.
    #[inline]
    fn push_several(&mut self, count: usize) -> Result<()> {
        self.push_typed()?;
        (1..count).try_for_each(|_| self.expect(b',').and_then(|()| self.push_typed().map(drop)))
    }

    pub(super) fn push_label(&mut self) -> Result<()> {
        self.expect_word("label")?;
        self.push_value(Type::LABEL)
    }

    /// `[label %a, ...]`
    pub(super) fn push_labels(&mut self) -> Result<()> {
        self.expect(b'[')?;
        self.until(b']', Self::push_label)
    }

    /// Takes a comma, and tells whether more of the instruction follows it, and not an attachment.
    #[inline]
    fn continues(&mut self) -> bool {
        let has_comma = self.eat(b',');
        self.body.took_comma |= has_comma && self.token.kind == TokenKind::Metadata;
        has_comma && !self.body.took_comma
    }

    fn derived(&self, opcode: Opcode, offset: usize) -> Result<Op> {
        self.placed(offset, construct::derived_op(&self.module, opcode, &self.body.operands, &self.body.types))
    }

    /// `None` for a call that has become a debug record.
    #[inline]
    pub(super) fn instruction(&mut self) -> Result<Option<Op>> {
        let offset = self.token.offset;
        let Some(opcode) = self.eat_keyword(opcode_named) else {
            let tail = self.keyword("an instruction", TailKind::from_keyword)?;
            self.expect_word("call")?;
            return self.call(Op::new(Opcode::Call, Type::VOID).with_aux(tail as u8));
        };
        Ok(Some(match opcode.class() {
            _ if opcode.has_callee() => return self.call(Op::new(opcode, Type::VOID)),
            Class::Memory => self.memory_instruction(opcode, offset)?,
            Class::Terminator => self.terminator(opcode)?,
            Class::Pad => self.pad(opcode)?,
            _ => {
                let flags = self.flags(opcode);
                self.computation(opcode, offset)?.with_flags(flags)
            }
        }))
    }

    fn computation(&mut self, opcode: Opcode, offset: usize) -> Result<Op> {
        match opcode {
            Opcode::Gep => {
                let source = self.ty()?;
                self.expect(b',')?;
                self.push_typed()?;
                while self.continues() {
                    self.push_typed()?;
                }
                let body = &self.body;
                return self.placed(
                    offset,
                    construct::gep_op(&self.module, source, Flags::empty(), &body.operands, &body.types),
                );
            }
            _ if opcode.is_binary() || opcode.class() == Class::Compare => {
                let predicate = match opcode {
                    Opcode::ICmp => self.keyword("a predicate, such as `eq`", IntPredicate::from_keyword)? as u8,
                    Opcode::FCmp => self.keyword("a predicate, such as `oeq`", FloatPredicate::from_keyword)? as u8,
                    _ => 0,
                };
                let ty = self.push_typed()?;
                self.expect(b',')?;
                self.push_value(ty)?;
                return Ok(self.derived(opcode, offset)?.with_aux(predicate));
            }
            _ if opcode.is_cast() => {
                self.push_typed()?;
                self.expect_word("to")?;
                return Ok(Op::new(opcode, self.ty()?));
            }
            Opcode::Phi => {
                let ty = self.ty()?;
                let mut has_more = self.at(b'[');
                while has_more {
                    self.expect(b'[')?;
                    self.push_value(ty)?;
                    self.expect(b',')?;
                    self.push_value(Type::LABEL)?;
                    self.expect(b']')?;
                    has_more = self.continues();
                }
                return Ok(Op::new(opcode, ty));
            }
            Opcode::ExtractValue | Opcode::InsertValue => {
                self.push_several(if opcode == Opcode::InsertValue { 2 } else { 1 })?;
                while self.continues() {
                    let index = self.unsigned(u32::MAX.into())?;
                    self.body.operands.push(self.module.int(Type::I32, index as i64));
                }
            }
            Opcode::Select | Opcode::InsertElement | Opcode::ShuffleVector => self.push_several(3)?,
            Opcode::ExtractElement => self.push_several(2)?,
            _ => self.push_several(1)?,
        }
        self.derived(opcode, offset)
    }

    fn terminator(&mut self, mut opcode: Opcode) -> Result<Op> {
        match opcode {
            Opcode::Ret => match self.any_type()? {
                Type::VOID => {}
                ty => self.push_value(ty)?,
            },
            Opcode::Br if self.word() == b"label" => self.push_label()?,
            Opcode::Br => {
                opcode = Opcode::CondBr;
                self.push_typed()?;
                (0..2).try_for_each(|_| self.expect(b',').and_then(|()| self.push_label()))?;
            }
            Opcode::Switch => {
                self.push_several(2)?;
                self.expect(b'[')?;
                while !self.eat(b']') {
                    self.push_several(2)?;
                }
            }
            Opcode::IndirectBr => {
                self.push_typed()?;
                self.expect(b',')?;
                self.push_labels()?;
            }
            Opcode::Resume => self.push_several(1)?,
            Opcode::CatchRet | Opcode::CleanupRet => {
                self.expect_word("from")?;
                self.push_value(Type::TOKEN)?;
                match opcode {
                    Opcode::CatchRet => self.expect_word("to").and_then(|()| self.push_label())?,
                    _ => _ = self.unwind_target()?,
                }
            }
            Opcode::CatchSwitch => {
                self.expect_word("within")?;
                self.push_value(Type::TOKEN)?;
                self.push_labels()?;
                return Ok(Op::new(opcode, Type::TOKEN).with_aux(self.unwind_target()?.into()));
            }
            _ => {}
        }
        Ok(Op::new(opcode, Type::VOID))
    }

    /// Returns whether it is a block, and not the caller.
    fn unwind_target(&mut self) -> Result<bool> {
        self.expect_word("unwind")?;
        if self.eat_word("to") { self.expect_word("caller").map(|()| false) } else { self.push_label().map(|()| true) }
    }

    fn pad(&mut self, opcode: Opcode) -> Result<Op> {
        if opcode != Opcode::LandingPad {
            self.expect_word("within")?;
            self.push_value(Type::TOKEN)?;
            self.expect(b'[')?;
            self.until(b']', |parser| parser.push_typed().map(drop))?;
            return Ok(Op::new(opcode, Type::TOKEN));
        }
        let op = Op::new(opcode, self.ty()?).with_aux(self.eat_word("cleanup").into());
        while let Some(is_filter) = self.eat_keyword(|word| look_up(&[("catch", false), ("filter", true)], word)) {
            let offset = self.token.offset;
            if self.push_typed()?.is_array() != is_filter {
                return Err(self.error_at(offset, "a `filter` takes an array, and a `catch` does not"));
            }
        }
        Ok(op)
    }

    fn memory_instruction(&mut self, opcode: Opcode, offset: usize) -> Result<Op> {
        let is_plain = matches!(opcode, Opcode::Load | Opcode::Store) && !self.eat_word("atomic");
        let weak = opcode == Opcode::CmpXchg && self.eat_word("weak");
        let flags = self.flags(opcode);
        let mut atomicity = Atomicity { weak, ..Atomicity::new(Ordering::NotAtomic) };
        let (op, accessed) = match opcode {
            Opcode::Load => {
                let ty = self.ty()?;
                self.expect(b',')?;
                self.push_typed()?;
                (Op::new(opcode, ty), ty)
            }
            Opcode::Store => self.push_several(2).map(|()| (Op::new(opcode, Type::VOID), self.body.types[0]))?,
            Opcode::Alloca => return self.alloca(),
            Opcode::VaArg => {
                self.push_typed()?;
                self.expect(b',')?;
                return Ok(Op::new(opcode, self.ty()?));
            }
            Opcode::Fence => {
                self.synchronization(&mut atomicity)?;
                return Ok(Op::new(opcode, Type::VOID).with_extra(atomicity.pack()));
            }
            _ => {
                if opcode == Opcode::AtomicRmw {
                    atomicity.rmw = self.keyword("an operation, such as `add`", RmwOp::from_keyword)?;
                }
                self.push_several(if opcode == Opcode::AtomicRmw { 2 } else { 3 })?;
                (self.derived(opcode, offset)?, self.body.types[1])
            }
        };
        if !is_plain {
            self.synchronization(&mut atomicity)?;
        }
        if opcode == Opcode::CmpXchg {
            atomicity.failure = self.ordering()?;
        }
        let align = match opcode {
            _ if self.continues() => self.expect_word("align").and_then(|()| self.alignment())?,
            _ if is_plain => self.module.abi_align(accessed),
            Opcode::Load | Opcode::Store => return Err(self.expected("`, align`, which an atomic access needs")),
            _ => Align::of(self.module.store_size(accessed)),
        };
        Ok(op.with_flags(flags).with_aux(align.0).with_extra(atomicity.pack()))
    }

    fn ordering(&mut self) -> Result<Ordering> {
        self.keyword("an ordering, such as `seq_cst`", Ordering::from_keyword)
    }

    fn synchronization(&mut self, atomicity: &mut Atomicity) -> Result<()> {
        let offset = self.token.offset;
        if self.eat_word("syncscope") {
            let name = self.in_parentheses(Self::string)?;
            let scope = construct::sync_scope(&mut self.module, &name);
            atomicity.scope = self.placed(offset, scope)?;
        }
        self.ordering().map(|ordering| atomicity.ordering = ordering)
    }

    fn alloca(&mut self) -> Result<Op> {
        let inalloca = if self.eat_word("inalloca") { Op::INALLOCA } else { 0 };
        let swifterror = if self.eat_word("swifterror") { Op::SWIFTERROR } else { 0 };
        let (allocated, mut align, mut space) = (self.ty()?, None, None);
        while space.is_none() && self.continues() {
            match self.word() {
                b"addrspace" => space = self.address_space()?,
                _ if align.is_some() => return Err(self.expected("`addrspace` or an attachment")),
                _ if self.eat_word("align") => align = Some(self.alignment()?),
                _ if self.body.operands.is_empty() => self.push_several(1)?,
                _ => return Err(self.expected("`align`, `addrspace` or an attachment")),
            }
        }
        if self.body.operands.is_empty() {
            self.body.operands.push(self.module.int(Type::I32, 1));
        }
        let align = align.unwrap_or_else(|| self.module.preferred_align(allocated));
        let op = Op::new(Opcode::Alloca, Type::ptr(space.unwrap_or(0)));
        Ok(op.with_aux(align.0 | inalloca | swifterror).with_extra(allocated.to_bits()))
    }
}
