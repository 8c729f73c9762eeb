//! The record of each instruction. Only what decoding needs is checked here; the verifier sees to the rest.

use super::body::BodyReader;
use super::{Fields, corrupt, decode_align, pick, pick_optional};
use crate::bitcode::codes::function as code;
use crate::bitcode::encodings::*;
use crate::construct;
use terrace_ir::*;
use terrace_support::Result;

#[inline(always)]
fn volatile(field: u64) -> Flags {
    if field != 0 { Flags::VOLATILE } else { Flags::empty() }
}

#[inline(always)]
fn required_align(field: u64) -> Result<u8> {
    Ok(decode_align(field)?.ok_or_else(|| corrupt("an access has no alignment"))?.0)
}

/// The word of flags ends a record, and is left out if there are none.
#[inline(always)]
fn flagged(opcode: Opcode, ty: Type, mut fields: Fields) -> Op {
    Op::new(opcode, ty).with_flags(decode_flags(opcode, fields.next_or_zero()))
}

impl BodyReader<'_> {
    #[inline(always)]
    fn ty(&self, fields: &mut Fields) -> Result<Type> {
        pick(&self.tables.types, fields.next()?)
    }

    /// An operand whose type is known.
    #[inline(always)]
    fn value(&mut self, fields: &mut Fields, ty: Type) -> Result<Value> {
        let number = self.absolute(fields.next()?);
        Ok(self.numbered_value(number, ty))
    }

    /// An operand that is followed by its type if it is defined later.
    #[inline(always)]
    pub fn typed_value(&mut self, fields: &mut Fields) -> Result<(Value, Type)> {
        let number = self.absolute(fields.next()?);
        match self.values.get(number as usize) {
            Some(entry) => Ok(entry),
            None => self.ty(fields).map(|ty| (self.numbered_value(number, ty), ty)),
        }
    }

    #[inline(always)]
    fn push_typed(&mut self, fields: &mut Fields) -> Result<Type> {
        let (value, ty) = self.typed_value(fields)?;
        self.operands.push(value);
        self.types.push(ty);
        Ok(ty)
    }

    #[inline(always)]
    fn push_value(&mut self, fields: &mut Fields, ty: Type) -> Result<()> {
        let value = self.value(fields, ty)?;
        self.operands.push(value);
        self.types.push(ty);
        Ok(())
    }

    fn push_blocks(&mut self, numbers: &[u64]) -> Result<()> {
        numbers.iter().try_for_each(|&number| self.block_value(number).map(|block| self.operands.push(block)))
    }

    fn atomicity(&self, fields: &mut Fields) -> Result<Atomicity> {
        let ordering = pick(Ordering::ALL, fields.next()?)?;
        Ok(Atomicity { scope: pick(&self.tables.sync_scopes, fields.next()?)?, ..Atomicity::new(ordering) })
    }

    /// The end of a load's or a store's record.
    #[inline(always)]
    fn access(&self, op: Op, is_atomic: bool, mut fields: Fields) -> Result<Op> {
        let op = op.with_aux(required_align(fields.next()?)?).with_flags(volatile(fields.next()?));
        Ok(if is_atomic { op.with_extra(self.atomicity(&mut fields)?.pack()) } else { op })
    }

    /// Reads any record of a body but the count of blocks. The commonest instructions, which have few operands, are here.
    #[inline(always)]
    pub fn instruction(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        let (op, operands, count) = match code {
            code::LOAD | code::ATOMIC_LOAD => {
                let (pointer, _) = self.typed_value(&mut fields)?;
                let op = Op::new(Opcode::Load, self.ty(&mut fields)?);
                (self.access(op, code == code::ATOMIC_LOAD, fields)?, [pointer; 3], 1)
            }
            code::STORE | code::ATOMIC_STORE => {
                let ((pointer, _), (value, _)) = (self.typed_value(&mut fields)?, self.typed_value(&mut fields)?);
                let op = self.access(Op::new(Opcode::Store, Type::VOID), code == code::ATOMIC_STORE, fields)?;
                (op, [value, pointer, pointer], 2)
            }
            code::BR => {
                let then = self.block_value(fields.next()?)?;
                match fields.optional() {
                    None => (Op::new(Opcode::Br, Type::VOID), [then; 3], 1),
                    Some(otherwise) => {
                        let operands = [self.value(&mut fields, Type::I1)?, then, self.block_value(otherwise)?];
                        (Op::new(Opcode::CondBr, Type::VOID), operands, 3)
                    }
                }
            }
            code::BINARY => {
                let (left, ty) = self.typed_value(&mut fields)?;
                let right = self.value(&mut fields, ty)?;
                let opcode = match ty.scalar().is_float() {
                    true => {
                        pick(&FLOAT_BINARIES, fields.next()?)?.ok_or_else(|| corrupt("no such operation on floats"))?
                    }
                    false => pick(&INT_BINARIES, fields.next()?)?,
                };
                (flagged(opcode, ty, fields), [left, right, right], 2)
            }
            code::CAST => {
                let ((value, _), ty) = (self.typed_value(&mut fields)?, self.ty(&mut fields)?);
                (flagged(pick(&CASTS, fields.next()?)?, ty, fields), [value; 3], 1)
            }
            code::COMPARE => {
                let (left, ty) = self.typed_value(&mut fields)?;
                let (right, predicate) = (self.value(&mut fields, ty)?, fields.next()?);
                let (opcode, aux) = match predicate.checked_sub(FIRST_INT_PREDICATE) {
                    Some(index) => (Opcode::ICmp, pick(IntPredicate::ALL, index)? as u8),
                    None => (Opcode::FCmp, pick(FloatPredicate::ALL, predicate)? as u8),
                };
                (flagged(opcode, ty.with_scalar(Type::I1), fields).with_aux(aux), [left, right, right], 2)
            }
            code::ALLOCA => {
                let (allocated, count_type) = (self.ty(&mut fields)?, self.ty(&mut fields)?);
                let (count, markers) = (self.numbered_value(fields.next()? as u32, count_type), fields.next()?);
                let space =
                    fields.optional().map_or(Ok(self.module.layout.alloca_address_space), construct::address_space)?;
                let aux = required_align(markers & 31 | (markers >> 8 & 7) << 5)?
                    | if markers & alloca::INALLOCA != 0 { Op::INALLOCA } else { 0 }
                    | if markers & alloca::SWIFTERROR != 0 { Op::SWIFTERROR } else { 0 };
                (Op::new(Opcode::Alloca, Type::ptr(space)).with_aux(aux).with_extra(allocated.to_bits()), [count; 3], 1)
            }
            code::LOCATION | code::SAME_LOCATION => return self.location((code == code::LOCATION).then_some(fields)),
            code::DEBUG_VALUE..=code::DEBUG_DECLARE_VALUE => return self.debug_record(code, fields),
            code::BUNDLE => return self.bundle(fields),
            code::BLOCK_ADDRESS_USERS => return self.find_block_addresses(fields.0),
            _ => return self.longer_instruction(code, fields),
        };
        self.emit(op, &operands[..count])
    }

    #[inline(never)]
    fn longer_instruction(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        self.operands.clear();
        self.types.clear();
        let op = match code {
            code::GEP => {
                let (flags, source) = (decode_flags(Opcode::Gep, fields.next()?), self.ty(&mut fields)?);
                while !fields.is_empty() {
                    self.push_typed(&mut fields)?;
                }
                construct::gep_op(self.module, source, flags, &self.operands, &self.types)?
            }
            code::CALL | code::INVOKE | code::CALL_BR => match self.call(code, fields)? {
                Some(op) => op,
                None => return Ok(()),
            },
            code::PHI => {
                let ty = self.ty(&mut fields)?;
                let (pairs, flags) = fields.0.as_chunks();
                for &[distance, block] in pairs {
                    let value = self.numbered_value(self.absolute(decode_signed(distance) as u64), ty);
                    self.operands.extend([value, self.block_value(block)?]);
                }
                flagged(Opcode::Phi, ty, Fields(flags))
            }
            code::RET => {
                if !fields.is_empty() {
                    self.push_typed(&mut fields)?;
                }
                Op::new(Opcode::Ret, Type::VOID)
            }
            _ => self.rarer_instruction(code, fields)?,
        };
        let operands = std::mem::take(&mut self.operands);
        let emitted = self.emit(op, &operands);
        self.operands = operands;
        emitted
    }

    fn derived(&self, opcode: Opcode) -> Result<Op> {
        construct::derived_op(self.module, opcode, &self.operands, &self.types)
    }

    #[inline(never)]
    fn rarer_instruction(&mut self, code: u32, mut fields: Fields) -> Result<Op> {
        let fields = &mut fields;
        let void = |opcode| Op::new(opcode, Type::VOID);
        Ok(match code {
            code::UNREACHABLE => void(Opcode::Unreachable),
            code::SELECT => {
                let ty = self.push_typed(fields)?;
                self.push_value(fields, ty)?;
                self.push_typed(fields)?;
                self.operands.rotate_right(1);
                flagged(Opcode::Select, ty, *fields)
            }
            code::EXTRACT_VALUE | code::INSERT_VALUE => {
                self.push_typed(fields)?;
                if code == code::INSERT_VALUE {
                    self.push_typed(fields)?;
                }
                self.operands.extend(fields.0.iter().map(|&index| self.module.int(Type::I32, index as i64)));
                self.derived(if code == code::INSERT_VALUE { Opcode::InsertValue } else { Opcode::ExtractValue })?
            }
            code::SWITCH => {
                let ty = self.ty(fields)?;
                self.push_value(fields, ty)?;
                self.push_blocks(fields.take(1)?)?;
                for &[case, block] in fields.0.as_chunks().0 {
                    let case = self.numbered_value(case as u32, ty);
                    self.operands.extend([case, self.block_value(block)?]);
                }
                void(Opcode::Switch)
            }
            code::INDIRECT_BR => {
                let ty = self.ty(fields)?;
                self.push_value(fields, ty)?;
                self.push_blocks(fields.0)?;
                void(Opcode::IndirectBr)
            }
            code::UNARY => {
                let ty = self.push_typed(fields)?;
                flagged(pick(&[Opcode::FNeg], fields.next()?)?, ty, *fields)
            }
            code::FREEZE => Op::new(Opcode::Freeze, self.push_typed(fields)?),
            code::RESUME => self.push_typed(fields).map(|_| void(Opcode::Resume))?,
            code::EXTRACT_ELEMENT => {
                self.push_typed(fields)?;
                self.push_typed(fields)?;
                self.derived(Opcode::ExtractElement)?
            }
            code::INSERT_ELEMENT | code::SHUFFLE_VECTOR => {
                let (vector, is_insert) = (self.push_typed(fields)?, code == code::INSERT_ELEMENT);
                self.push_value(fields, if is_insert { vector.scalar() } else { vector })?;
                self.push_typed(fields)?;
                self.derived(if is_insert { Opcode::InsertElement } else { Opcode::ShuffleVector })?
            }
            code::VA_ARG => {
                let list = self.ty(fields)?;
                self.push_value(fields, list)?;
                Op::new(Opcode::VaArg, self.ty(fields)?)
            }
            code::FENCE => void(Opcode::Fence).with_extra(self.atomicity(fields)?.pack()),
            code::CMPXCHG | code::ATOMIC_RMW => self.atomic_update(code, fields)?,
            code::LANDING_PAD => {
                let op = Op::new(Opcode::LandingPad, self.ty(fields)?).with_aux((fields.next()? != 0).into());
                for _ in 0..fields.next()? {
                    fields.next()?;
                    self.push_typed(fields)?;
                }
                op
            }
            code::CATCH_RET | code::CLEANUP_RET => {
                self.push_value(fields, Type::TOKEN)?;
                self.push_blocks(if code == code::CATCH_RET {
                    fields.take(1)?
                } else {
                    &fields.0[..fields.0.len().min(1)]
                })?;
                void(if code == code::CATCH_RET { Opcode::CatchRet } else { Opcode::CleanupRet })
            }
            code::CATCH_PAD | code::CLEANUP_PAD => {
                self.push_value(fields, Type::TOKEN)?;
                for _ in 0..fields.next()? {
                    self.push_typed(fields)?;
                }
                Op::new(if code == code::CATCH_PAD { Opcode::CatchPad } else { Opcode::CleanupPad }, Type::TOKEN)
            }
            code::CATCH_SWITCH => {
                self.push_value(fields, Type::TOKEN)?;
                let handlers = fields.next()?;
                self.push_blocks(fields.0)?;
                Op::new(Opcode::CatchSwitch, Type::TOKEN).with_aux((fields.0.len() as u64 > handlers).into())
            }
            _ => return Err(corrupt("an instruction's code is unknown")),
        })
    }

    fn atomic_update(&mut self, code: u32, fields: &mut Fields) -> Result<Op> {
        self.push_typed(fields)?;
        let ty = self.push_typed(fields)?;
        let (opcode, flags, atomicity) = if code == code::CMPXCHG {
            self.push_value(fields, ty)?;
            let (flags, success) = (volatile(fields.next()?), self.atomicity(fields)?);
            let (failure, weak) = (pick(Ordering::ALL, fields.next()?)?, fields.next()? != 0);
            (Opcode::CmpXchg, flags, Atomicity { failure, weak, ..success })
        } else {
            let (rmw, flags) = (pick(RmwOp::ALL, fields.next()?)?, volatile(fields.next()?));
            (Opcode::AtomicRmw, flags, Atomicity { rmw, ..self.atomicity(fields)? })
        };
        Ok(self
            .derived(opcode)?
            .with_flags(flags)
            .with_aux(required_align(fields.next()?)?)
            .with_extra(atomicity.pack()))
    }

    #[inline(never)]
    fn bundle(&mut self, mut fields: Fields) -> Result<()> {
        let (tag, start) = (pick(&self.tables.bundle_tags, fields.next()?)?, self.bundle_operands.len());
        while let Some(&first) = fields.0.first() {
            let operand = match first {
                BUNDLE_METADATA => self.metadata_operand(self.absolute(fields.take(2)?[1]).into())?,
                _ => self.typed_value(&mut fields)?.0,
            };
            self.bundle_operands.push(operand);
        }
        self.bundles.push((tag, (self.bundle_operands.len() - start) as u32));
        Ok(())
    }

    /// `None` for a call that has become a debug record.
    fn call(&mut self, code: u32, mut fields: Fields) -> Result<Option<Op>> {
        let attrs = pick_optional(&self.tables.attr_lists, fields.next()?)?.unwrap_or(AttrListId::EMPTY);
        let markers = fields.next()?;
        let (op, convention, default, targets): (_, _, &[u64], &[u64]) = match code {
            code::CALL => {
                let tail = match markers {
                    _ if markers & call::MUST_TAIL != 0 => TailKind::MustTail,
                    _ if markers & call::NO_TAIL != 0 => TailKind::NoTail,
                    _ if markers & call::TAIL != 0 => TailKind::Tail,
                    _ => TailKind::None,
                };
                let flags = decode_flags(Opcode::Call, if markers & call::HAS_FLAGS != 0 { fields.next()? } else { 0 });
                (Op::new(Opcode::Call, Type::VOID).with_aux(tail as u8).with_flags(flags), markers >> 1, &[], &[])
            }
            code::INVOKE => (Op::new(Opcode::Invoke, Type::VOID), markers, &[], fields.take(2)?),
            _ => {
                let (default, count) = (fields.take(1)?, fields.next()?);
                (Op::new(Opcode::CallBr, Type::VOID), markers >> 1, default, fields.take(count)?)
            }
        };
        let function_type = self.ty(&mut fields)?;
        if !function_type.is_function() {
            return Err(corrupt("a call has no function type"));
        }
        let signature = self.module.function_type(function_type);
        self.push_typed(&mut fields)?;
        if let (code::CALL, Some(&Type::METADATA), Some(callee)) =
            (code, signature.params.first(), self.operands[0].as_global())
            && let Some(kind) = crate::intrinsics::debug_intrinsic(self.module.global_name(callee))
        {
            return self.debug_call(kind, fields).map(|()| None);
        }
        for &param in &signature.params {
            let arg = match param {
                Type::METADATA => self.metadata_operand(self.absolute(fields.next()?).into())?,
                _ => self.value(&mut fields, param)?,
            };
            self.operands.push(arg);
        }
        while !fields.is_empty() {
            self.push_typed(&mut fields)?;
        }
        self.operands.append(&mut self.bundle_operands);
        self.push_blocks(default)?;
        self.push_blocks(targets)?;
        let (call_conv, bundles) = (CallConv(convention as u16 & 1023), std::mem::take(&mut self.bundles).into());
        let (op, info) = (op.with_type(signature.result), CallInfo { function_type, call_conv, attrs, bundles });
        Ok(Some(self.tables.intrinsics.call(self.module, &self.function, op, info, &mut self.operands)))
    }
}
