//! `call`, `invoke` and `callbr`.

use super::globals::GlobalState;
use super::{Name, Parser, Token, TokenKind};
use crate::construct;
use crate::intrinsics::debug_intrinsic;
use crate::output;
use terrace_ir::*;
use terrace_support::{Result, SmallVec};

/// Some callees cannot be made before the arguments have given the function's type.
enum Callee<'a> {
    Value(Value),
    Assembly(InlineAsm),
    /// An intrinsic needs no declaration.
    Undeclared(Token<'a>),
}

impl<'a> Parser<'a> {
    /// `None` for a call that has become a debug record.
    pub(super) fn call(&mut self, op: Op) -> Result<Option<Op>> {
        let flags = if op.opcode == Opcode::Call { self.flags(op.opcode) } else { Flags::empty() };
        let call_conv = self.call_conv()?;
        let mut attrs = AttrList { result: self.value_attributes()?, ..AttrList::default() };
        let pointer = Type::ptr(self.address_space()?.unwrap_or(self.module.layout.program_address_space));
        let (offset, stated) = (self.token.offset, self.any_type()?);
        if let (TokenKind::Global, Some(kind)) = (self.token.kind, debug_intrinsic(self.token.text)) {
            return self.debug_call(kind).map(|()| None);
        }
        let callee = self.callee(pointer)?;
        self.body.operands.push(Value::NONE);
        let params = self.arguments(op, stated, &mut attrs)?;
        let function_type = match stated.is_function() {
            true => stated,
            false => self.placed(offset, construct::function_type(&self.module, stated, &params, false))?,
        };
        self.body.operands[0] = match callee {
            Callee::Value(value) => value,
            Callee::Assembly(asm) => {
                self.module.pool(pointer, ConstantKind::InlineAsm(Box::new(InlineAsm { function_type, ..asm })))
            }
            Callee::Undeclared(token) => self.declare_intrinsic(&token, function_type).into(),
        };
        attrs.function = self.function_attributes()?;
        let bundles = if self.eat(b'[') { self.collect_until(b']', Self::bundle)?.into() } else { Box::default() };
        if op.opcode != Opcode::Call {
            self.expect_word("to")?;
            self.push_label()?;
            match op.opcode {
                Opcode::Invoke => self.expect_word("unwind").and_then(|()| self.push_label())?,
                _ => self.push_labels()?,
            }
        }
        let (module, body) = (&self.module, &mut self.body);
        let info = CallInfo { function_type, call_conv, attrs: module.make_attr_list(attrs), bundles };
        let op = op.with_type(module.function_type(function_type).result).with_flags(flags);
        Ok(Some(self.intrinsics.call(module, &body.function, op, info, &mut body.operands)))
    }

    fn callee(&mut self, pointer: Type) -> Result<Callee<'a>> {
        let is_intrinsic = self.token.kind == TokenKind::Global && self.token.text.starts_with(b"llvm.");
        if is_intrinsic && !self.globals.contains_key(&Name::of(&self.token)) {
            return Ok(Callee::Undeclared(self.advance()));
        }
        if !self.eat_word("asm") {
            return self.value(pointer).map(Callee::Value);
        }
        let [side_effects, align_stack, intel_dialect, may_unwind] =
            ["sideeffect", "alignstack", "inteldialect", "unwind"].map(|word| self.eat_word(word));
        let text = self.interned_string()?;
        self.expect(b',')?;
        let (constraints, function_type) = (self.interned_string()?, Type::VOID);
        Ok(Callee::Assembly(InlineAsm {
            function_type,
            text,
            constraints,
            side_effects,
            align_stack,
            intel_dialect,
            may_unwind,
        }))
    }

    /// Returns the types that the arguments are written with.
    fn arguments(&mut self, op: Op, stated: Type, attrs: &mut AttrList) -> Result<SmallVec<[Type; 8]>> {
        let caller = self.module.global(self.body.function.id).value_type;
        let forwards = op.tail_kind() == TailKind::MustTail && self.module.function_type(caller).variadic;
        let (offset, mut types, mut has_ellipsis) = (self.token.offset, SmallVec::new(), false);
        self.expect(b'(')?;
        self.until(b')', |parser| {
            has_ellipsis = parser.ellipsis()?;
            if has_ellipsis {
                return Ok(());
            }
            let (offset, ty) = (parser.token.offset, parser.ty()?);
            let declared =
                stated.is_function().then(|| parser.module.function_type(stated).params.get(types.len())).flatten();
            if let Some(&declared) = declared.filter(|&&declared| declared != ty) {
                return Err(parser.wrong_type(offset, declared, ty));
            }
            types.push(ty);
            attrs.params.push(parser.value_attributes()?);
            let arg = if ty == Type::METADATA { parser.metadata_argument()? } else { parser.value(ty)? };
            parser.body.operands.push(arg);
            Ok(())
        })?;
        if has_ellipsis != forwards {
            return Err(self.error_at(offset, "exactly the `musttail` calls in a variadic function must end in `...`"));
        }
        Ok(types)
    }

    /// A value of the function stands for itself, and a constant is wrapped.
    fn metadata_argument(&mut self) -> Result<Value> {
        let value = self.wrapped_value()?;
        Ok(if value.is_constant() { self.module.unique_metadata(Metadata::Constant(value)).into() } else { value })
    }

    fn bundle(&mut self) -> Result<(Str, u32)> {
        let (tag, start) = (self.interned_string()?, self.body.operands.len());
        self.expect(b'(')?;
        self.until(b')', |parser| parser.ty().and_then(|ty| parser.push_value(ty)))?;
        Ok((tag, (self.body.operands.len() - start) as u32))
    }

    /// The name may lack its type suffixes, and so stand for several declarations.
    fn declare_intrinsic(&mut self, token: &Token<'a>, function_type: Type) -> GlobalId {
        let name = token.unescaped();
        let FunctionType { result, params, .. } = self.module.function_type(function_type);
        let known =
            Intrinsic::from_name(&name).filter(|&known| check_intrinsic(&self.module, known, *result, params).is_ok());
        let name = match known {
            Some(intrinsic) => output::intrinsic_name(&self.module, intrinsic, *result, params),
            None => String::from_utf8_lossy(&name).into_owned(),
        };
        let id = self.module.declare_function(&name, function_type);
        if id.0 as usize == self.global_states.len() {
            self.global_states.push(GlobalState { offset: token.offset, has_address_space: true });
            self.intrinsics.declare(&mut self.module, id);
        }
        id
    }

    fn debug_call(&mut self, kind: RecordKind) -> Result<()> {
        self.advance();
        let record = self.in_parentheses(|parser| parser.record_operands(kind, "metadata"))?;
        self.function_attributes()?;
        let (loc, _) = if self.eat(b',') { self.instruction_attachments()? } else { Default::default() };
        // Without a location, the record would belong to no scope.
        if loc != Loc::NONE {
            self.add_record(DebugRecord { loc, ..record });
        }
        Ok(())
    }
}
