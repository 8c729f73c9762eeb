//! Reduces a constant expression to what a relocation can say.

use super::ModuleEmitter;
use terrace_ir::{ConstantExpr, ConstantKind, GepStep, GlobalId, Module, Opcode, Type, Value, low_mask, sign_extend};
use terrace_mc::{self as mc, Modifier};
use terrace_support::{Diagnostic, Result};

/// Bounds both the depth of the recursion, and the work on an expression that shares its parts.
const MAX_TERMS: u32 = 500;

/// What an object format makes of the addresses that constants name.
pub trait Addresses {
    fn of_global(&self, global: GlobalId) -> mc::Value;
    fn of_block(&self, function: GlobalId, tag: u32) -> mc::Value;

    /// A constant pointer or integer as `symbol - symbol + number`, if the linker can compute it.
    fn of_constant(&self, module: &Module, constant: Value) -> Result<mc::Value>
    where
        Self: Sized,
    {
        Reducer { module, addresses: self }.address(constant)
    }
}

impl Addresses for ModuleEmitter<'_> {
    fn of_global(&self, global: GlobalId) -> mc::Value {
        mc::Value::of(self.symbol(global))
    }

    fn of_block(&self, function: GlobalId, tag: u32) -> mc::Value {
        mc::Value::of(self.block_symbol(function, tag))
    }
}

impl ModuleEmitter<'_> {
    pub fn address(&self, constant: Value) -> Result<mc::Value> {
        self.of_constant(self.module, constant)
    }
}

struct Reducer<'a> {
    module: &'a Module,
    addresses: &'a dyn Addresses,
}

impl Reducer<'_> {
    fn address(&self, constant: Value) -> Result<mc::Value> {
        let value = self.reduce(constant, &mut { MAX_TERMS })?;
        match (value.plus, value.minus) {
            (None, Some(_)) => Err(not_linkable("the negative of an address")),
            // A pointer to the function itself is as good as one to its PLT entry.
            (_, None) => Ok(value.with(Modifier::None)),
            _ => Ok(value),
        }
    }

    /// Numbers come out sign-extended from their type's width.
    fn reduce(&self, constant: Value, terms_left: &mut u32) -> Result<mc::Value> {
        let module = self.module;
        *terms_left = (terms_left.checked_sub(1))
            .ok_or_else(|| Diagnostic::unsupported(format!("a constant expression of more than {MAX_TERMS} terms")))?;
        let (constant, offset) = module.split_offset(constant);
        let value = match module.constant_kind(constant) {
            _ if let Some(global) = constant.as_global() => self.addresses.of_global(global),
            _ if let Some(words) = module.int_words(constant) => {
                mc::Value::constant(sign_extend(words[0], module.type_of(constant).width()))
            }
            Some(ConstantKind::Zero | ConstantKind::Undef | ConstantKind::Poison) => mc::Value::constant(0),
            Some(&ConstantKind::Float(bits)) => mc::Value::constant(bits as i64),
            Some(&ConstantKind::BlockAddress(function, tag)) => self.addresses.of_block(function, tag),
            Some(&ConstantKind::NoCfi(global)) => self.addresses.of_global(global),
            Some(&ConstantKind::DsoLocalEquivalent(global)) => {
                let modifier = if module.global(global).is_dso_local() { Modifier::None } else { Modifier::Plt };
                self.addresses.of_global(global).with(modifier)
            }
            Some(ConstantKind::Expr(expr)) if !expr.op.ty.is_vector() => {
                let value = self.reduce_expr(expr, terms_left)?;
                mc::Value { addend: sign_extend(value.addend as u64, module.scalar_bits(expr.op.ty)), ..value }
            }
            Some(ConstantKind::PtrAuth(_)) => return Err(Diagnostic::unsupported("`ptrauth` constants")),
            _ => return Err(Diagnostic::unsupported("a constant expression on vectors in an initializer")),
        };
        Ok(value.offset(offset))
    }

    fn reduce_expr(&self, expr: &ConstantExpr, terms_left: &mut u32) -> Result<mc::Value> {
        let first = self.reduce(expr.operands[0], terms_left)?;
        match expr.op.opcode {
            // The width of the field does the truncation.
            Opcode::PtrToInt | Opcode::PtrToAddr | Opcode::Trunc | Opcode::BitCast | Opcode::AddrSpaceCast => Ok(first),
            Opcode::IntToPtr => match (first.as_constant(), self.module.type_of(expr.operands[0]).width()) {
                (Some(number), width) => Ok(mc::Value::constant(number & low_mask(width) as i64)),
                (None, width) if width >= self.module.scalar_bits(Type::PTR) => Ok(first),
                (None, _) => Err(not_linkable("a pointer made from part of an address")),
            },
            Opcode::Add | Opcode::PtrAdd => add(first, self.reduce(expr.operands[1], terms_left)?),
            Opcode::Sub => {
                let mc::Value { plus, minus, addend, .. } = self.reduce(expr.operands[1], terms_left)?;
                add(
                    first,
                    mc::Value { plus: minus, minus: plus, modifier: Modifier::None, addend: addend.wrapping_neg() },
                )
            }
            Opcode::Xor => match (first.as_constant(), self.reduce(expr.operands[1], terms_left)?.as_constant()) {
                (Some(left), Some(right)) => Ok(mc::Value::constant(left ^ right)),
                _ => Err(not_linkable("the `xor` of an address")),
            },
            Opcode::Gep => {
                let mut steps = self.module.gep_steps(expr.op.extra_type(), expr.operands[1..].iter().copied());
                steps.try_fold(first, |sum, step| match step {
                    GepStep::Bytes(bytes) => Ok(sum.offset(bytes)),
                    GepStep::Scaled { index, stride } => match self.reduce(index, terms_left)? {
                        index if stride == 1 => add(sum, index),
                        index if let Some(number) = index.as_constant() => {
                            Ok(sum.offset(number.wrapping_mul(stride as i64)))
                        }
                        _ => Err(not_linkable("a multiple of an address")),
                    },
                })
            }
            _ => Err(Diagnostic::unsupported("a constant expression on vectors in an initializer")),
        }
    }
}

fn add(mut left: mc::Value, mut right: mc::Value) -> Result<mc::Value> {
    for (plus, minus) in [(&mut left.plus, &mut right.minus), (&mut right.plus, &mut left.minus)] {
        if plus == minus {
            (*plus, *minus) = (None, None);
        }
    }
    if left.plus.and(right.plus).or(left.minus.and(right.minus)).is_some() {
        return Err(not_linkable("the sum of two addresses"));
    }
    Ok(mc::Value {
        plus: left.plus.or(right.plus),
        minus: left.minus.or(right.minus),
        modifier: if left.plus.is_some() { left.modifier } else { right.modifier },
        addend: left.addend.wrapping_add(right.addend),
    })
}

pub(super) fn not_linkable(what: &str) -> Diagnostic {
    Diagnostic::invalid(format!("a linker cannot compute {what}"))
}
