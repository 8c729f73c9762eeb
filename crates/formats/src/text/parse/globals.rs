//! Variables, aliases, ifuncs, comdats, and the headers of functions.

use super::{Name, Parser, Token, TokenKind};
use crate::construct;
use terrace_ir::*;
use terrace_support::Result;

pub(super) struct GlobalState {
    /// Where its name is in its definition.
    pub offset: usize,
    /// Whether its definition or an earlier use has set its address space.
    pub has_address_space: bool,
}

/// What the body of a function needs from its header.
pub(super) struct Definition<'a> {
    pub id: GlobalId,
    pub arg_names: Vec<Option<Token<'a>>>,
    pub attachments: Attachments,
    /// Where the body starts.
    pub offset: usize,
}

impl<'a> Parser<'a> {
    pub(super) fn settle_address_space(&mut self, id: GlobalId, space: u32, offset: usize) -> Result<()> {
        if !std::mem::replace(&mut self.global_states[id].has_address_space, true) {
            self.module.global_mut(id).address_space = space;
        }
        match self.module.global(id).address_space {
            settled if settled == space => Ok(()),
            settled => {
                let (name, here, elsewhere) = (self.module.shown_name(id), Type::ptr(space), Type::ptr(settled));
                Err(self.error_at(offset, format!("`@{name}` has type `{here}` here, but `{elsewhere}` elsewhere")))
            }
        }
    }

    pub(super) fn comdat_definition(&mut self) -> Result<()> {
        let token = self.advance();
        self.expect(b'=')?;
        self.expect_word("comdat")?;
        let selection = self.keyword("a kind of comdat, such as `any`", ComdatSelection::from_keyword)?;
        let name = token.unescaped();
        let id = self.module.comdats.push(Comdat { name: self.module.intern(&name), selection });
        if self.comdats.insert(Name::Text(name), id).is_some() { Err(self.defined_twice(&token)) } else { Ok(()) }
    }

    /// Parses all of a global but a function's body, for which it returns what is needed later.
    pub(super) fn global(&mut self, id: GlobalId) -> Result<Option<Definition<'a>>> {
        let mut global = self.module.global(id).clone();
        let mut definition = None;
        if self.token.kind == TokenKind::Global {
            self.advance();
            self.expect(b'=')?;
            self.data_global(&mut global)?;
        } else {
            definition = self.function_header(id, &mut global)?;
        }
        self.settle_address_space(id, global.address_space, self.global_states[id].offset)?;

        *self.module.global_mut(id) = global;
        self.intrinsics.declare(&mut self.module, id);
        Ok(definition)
    }

    /// Returns whether the linkage is spelled out.
    fn linkage(&mut self, global: &mut Global) -> bool {
        let linkage = self.eat_keyword(Linkage::from_keyword);
        global.linkage = linkage.unwrap_or(Linkage::External);
        global.dso_local = !self.eat_word("dso_preemptable") && self.eat_word("dso_local");
        global.visibility = self.eat_keyword(Visibility::from_keyword).unwrap_or(Visibility::Default);
        global.dll_storage = self.eat_keyword(DllStorage::from_keyword).unwrap_or(DllStorage::Default);
        linkage.is_some()
    }

    fn data_global(&mut self, global: &mut Global) -> Result<()> {
        let is_declaration = self.linkage(global) && matches!(global.linkage, Linkage::External | Linkage::ExternWeak);
        if self.eat_word("thread_local") {
            let model = |parser: &mut Self| parser.keyword("a model, such as `initialexec`", TlsModel::from_keyword);
            global.thread_local =
                Some(if self.at(b'(') { self.in_parentheses(model)? } else { TlsModel::GeneralDynamic });
        }
        global.unnamed_addr = self.eat_keyword(UnnamedAddr::from_keyword).unwrap_or(UnnamedAddr::None);
        if matches!(self.word(), b"alias" | b"ifunc") {
            let kind = if self.advance().text == b"alias" { GlobalKind::Alias } else { GlobalKind::IFunc };
            global.value_type = self.ty()?;
            self.expect(b',')?;
            let (offset, target) = (self.token.offset, self.expression()?.map_or_else(|| self.typed_constant(), Ok)?);
            let pointer = Some(self.module.type_of(target)).filter(|ty| ty.is_ptr());
            global.address_space = pointer.ok_or_else(|| self.error_at(offset, "expected a pointer"))?.address_space();
            global.kind = kind(target);
        } else {
            global.address_space = self.address_space()?.unwrap_or(0);
            let externally_initialized = self.eat_word("externally_initialized");
            let is_constant = |word: &[u8]| super::look_up(&[("global", false), ("constant", true)], word);
            let constant = self.keyword("`global`, `constant`, `alias` or `ifunc`", is_constant)?;
            global.value_type = self.ty()?;
            let initializer = (!is_declaration).then(|| self.constant(global.value_type)).transpose()?;
            global.kind =
                GlobalKind::Variable(Variable { initializer, constant, externally_initialized, ..Variable::default() });
        }
        let mut attachments = Vec::new();
        while self.eat(b',') {
            if self.token.kind == TokenKind::Metadata {
                attachments.push(self.attachment()?);
            } else if !self.placement(global)? {
                self.variable_property(global)?;
            }
        }
        global.attachments = construct::attachments(&self.module, &mut attachments);
        let function = self.function_attributes()?;
        if function != AttrSetId::EMPTY {
            global.attrs = self.module.make_attr_list(AttrList { function, ..AttrList::default() });
        }
        Ok(())
    }

    fn variable_property(&mut self, global: &mut Global) -> Result<()> {
        let GlobalKind::Variable(variable) = &mut global.kind else { return Err(self.expected("`partition`")) };
        if self.eat_word("code_model") {
            let (offset, model) = (self.token.offset, CodeModel::from_keyword(&self.string()?));
            variable.code_model =
                Some(model.ok_or_else(|| self.error_at(offset, "expected a code model, such as \"small\""))?);
        } else {
            let mark = self.keyword("a variable's property, such as `align`", SanitizerMark::from_keyword)?;
            variable.sanitizer_marks |= 1 << mark as u8;
        }
        Ok(())
    }

    /// A section, partition, comdat or alignment, if one comes next.
    fn placement(&mut self, global: &mut Global) -> Result<bool> {
        let offset = self.token.offset;
        let nonempty = |text: Str| Some(text).filter(|&text| text != Str::EMPTY);
        if self.eat_word("section") {
            global.section = nonempty(self.interned_string()?);
        } else if self.eat_word("partition") {
            global.partition = nonempty(self.interned_string()?);
        } else if self.eat_word("align") {
            global.align = Some(self.alignment()?);
        } else if self.eat_word("comdat") {
            let name = Name::Text(match self.at(b'(') {
                true => {
                    self.in_parentheses(|parser| parser.take(TokenKind::Comdat, "a comdat, such as `$f`"))?.unescaped()
                }
                false => self.module.str(global.name).to_vec().into(),
            });
            let comdat =
                self.comdats.get(&name).ok_or_else(|| self.error_at(offset, format!("`${name}` is not defined")))?;
            global.comdat = Some(*comdat);
        }
        Ok(self.token.offset != offset)
    }

    fn function_attachments(&mut self) -> Result<Attachments> {
        let mut attachments = Vec::new();
        while self.token.kind == TokenKind::Metadata {
            attachments.push(self.attachment()?);
        }
        Ok(construct::attachments(&self.module, &mut attachments))
    }

    fn function_header(&mut self, id: GlobalId, global: &mut Global) -> Result<Option<Definition<'a>>> {
        let defined = self.advance().text == b"define";
        if !defined {
            global.attachments = self.function_attachments()?;
        }
        self.linkage(global);
        let mut info = FunctionInfo { defined, call_conv: self.call_conv()?, ..FunctionInfo::default() };
        let mut attrs = AttrList { result: self.value_attributes()?, ..AttrList::default() };
        let (offset, result) = (self.token.offset, self.any_type()?);
        self.take(TokenKind::Global, "the function's name")?;
        self.expect(b'(')?;
        let (mut params, mut arg_names, mut variadic) = (Vec::new(), Vec::new(), false);
        self.until(b')', |parser| {
            variadic = parser.ellipsis()?;
            if !variadic {
                params.push(parser.ty()?);
                attrs.params.push(parser.value_attributes()?);
                arg_names.push((parser.token.kind == TokenKind::Local).then(|| parser.advance()));
            }
            Ok(())
        })?;
        global.value_type = self.placed(offset, construct::function_type(&self.module, result, &params, variadic))?;
        global.unnamed_addr = self.eat_keyword(UnnamedAddr::from_keyword).unwrap_or(UnnamedAddr::None);
        global.address_space = self.address_space()?.unwrap_or(self.module.layout.program_address_space);
        attrs.function = self.function_attributes()?;
        global.attrs = self.module.make_attr_list(attrs);
        // A function's alignment looks like an attribute, and may stand among them.
        global.align = self.module.attrs(global.attrs, AttrPlace::Function).align();
        if global.align.is_some() {
            let remove = |set: &mut Vec<Attribute>| set.retain(|attribute| attribute.kind() != Some(Attr::Alignment));
            global.attrs = self.module.edit_attrs(global.attrs, AttrPlace::Function, remove);
        }
        while self.placement(global)? {}
        info.gc = self.eat_word("gc").then(|| self.interned_string()).transpose()?;
        let mut operand = |keyword| self.eat_word(keyword).then(|| self.typed_constant()).transpose();
        (info.prefix, info.prologue, info.personality) =
            (operand("prefix")?, operand("prologue")?, operand("personality")?);
        global.kind = GlobalKind::Function(info);
        if !defined {
            return Ok(None);
        }
        let attachments = self.function_attachments()?;
        Ok(Some(Definition { id, arg_names, attachments, offset: self.token.offset }))
    }
}
