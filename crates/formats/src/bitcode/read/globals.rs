//! The records of variables, functions, aliases, ifuncs and comdats.

use super::{Fields, ModuleReader, checked_name, corrupt, decode_align, pick, pick_optional};
use crate::bitcode::codes::module as code;
use crate::bitcode::encodings::LINKAGES;
use crate::construct;
use terrace_ir::*;
use terrace_support::Result;

fn decode_linkage(field: u64) -> Result<Linkage> {
    Ok(LINKAGES.iter().find(|entry| entry.1 == field).ok_or_else(|| corrupt("a linkage is unknown"))?.0)
}

impl ModuleReader<'_> {
    /// A string of the string table, given by its offset and size.
    fn string(&self, fields: &mut Fields) -> Result<Str> {
        let (offset, size) = (fields.next_or_zero() as usize, fields.next_or_zero() as usize);
        if size == 0 {
            return Ok(Str::EMPTY);
        }
        let text = self.strings.get(offset..).and_then(|rest| rest.get(..size));
        checked_name(&self.module, text.ok_or_else(|| corrupt("a name lies outside the string table"))?)
    }

    fn partition(&self, fields: &mut Fields) -> Result<Option<Str>> {
        Ok(Some(self.string(fields)?).filter(|&name| name != Str::EMPTY))
    }

    fn comdat(&self, field: u64) -> Result<Option<ComdatId>> {
        match field.checked_sub(1) {
            Some(index) if index >= self.module.comdats.len() as u64 => Err(corrupt("a comdat is missing")),
            index => Ok(index.map(|index| ComdatId(index as u32))),
        }
    }

    fn attr_list(&self, field: u64) -> Result<AttrListId> {
        Ok(pick_optional(&self.tables.attr_lists, field)?.unwrap_or(AttrListId::EMPTY))
    }

    pub(super) fn read_comdat(&mut self, mut fields: Fields) -> Result<()> {
        let name = self.string(&mut fields)?;
        let selection = pick(ComdatSelection::ALL, fields.next()?.wrapping_sub(1))?;
        if !self.comdat_names.insert(name) {
            return Err(corrupt("two comdats have the same name"));
        }
        self.module.comdats.push(Comdat { name, selection });
        Ok(())
    }

    pub(super) fn read_global(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        let name = self.string(&mut fields)?;
        let mut global = Global::new(name, pick(&self.tables.types, fields.next()?)?, GlobalKind::Alias(Value::NONE));
        let operands = match code {
            code::VARIABLE => self.variable(&mut global, fields)?,
            code::FUNCTION => self.function(&mut global, fields)?,
            _ => self.alias(&mut global, code, fields)?,
        };
        let (ty, has_body) = (Type::ptr(global.address_space), global.as_function().is_some_and(|info| info.defined));
        let id = self.module.try_add_global(global).ok_or_else(|| corrupt("two globals have the same name"))?;
        self.tables.values.push((id.into(), ty));
        self.tables.intrinsics.declare(&mut self.module, id);
        self.global_operands.extend((operands != [0; 3]).then_some((id, operands)));
        self.awaiting_body.extend(has_body.then_some(id));
        Ok(())
    }

    fn variable(&self, global: &mut Global, mut fields: Fields) -> Result<[u64; 3]> {
        let (markers, initializer) = (fields.next()?, fields.next()?);
        let mut variable = Variable { constant: markers & 1 != 0, ..Variable::default() };
        global.address_space = construct::address_space(markers >> 2)?;
        global.linkage = decode_linkage(fields.next()?)?;
        global.align = decode_align(fields.next()?)?;
        global.section = pick_optional(&self.sections, fields.next()?)?;
        global.visibility = pick(Visibility::ALL, fields.next_or_zero())?;
        global.thread_local = pick_optional(TlsModel::ALL, fields.next_or_zero())?;
        global.unnamed_addr = pick(UnnamedAddr::ALL, fields.next_or_zero())?;
        variable.externally_initialized = fields.next_or_zero() != 0;
        global.dll_storage = pick(DllStorage::ALL, fields.next_or_zero())?;
        global.comdat = self.comdat(fields.next_or_zero())?;
        global.attrs = self.attr_list(fields.next_or_zero())?;
        global.dso_local = fields.next_or_zero() != 0;
        global.partition = self.partition(&mut fields)?;
        variable.sanitizer_marks = fields.next_or_zero() as u8 & 15;
        variable.code_model = pick_optional(CodeModel::ALL, fields.next_or_zero())?;
        global.kind = GlobalKind::Variable(variable);
        Ok([initializer, 0, 0])
    }

    fn function(&self, global: &mut Global, mut fields: Fields) -> Result<[u64; 3]> {
        if !global.value_type.is_function() {
            return Err(corrupt("a function has no function type"));
        }
        let (call_conv, defined) = (CallConv(fields.next()? as u16 & 1023), fields.next()? == 0);
        global.linkage = decode_linkage(fields.next()?)?;
        global.attrs = self.attr_list(fields.next()?)?;
        global.align = decode_align(fields.next()?)?;
        global.section = pick_optional(&self.sections, fields.next()?)?;
        global.visibility = pick(Visibility::ALL, fields.next()?)?;
        let gc = pick_optional(&self.collectors, fields.next_or_zero())?;
        global.unnamed_addr = pick(UnnamedAddr::ALL, fields.next_or_zero())?;
        let prologue = fields.next_or_zero();
        global.dll_storage = pick(DllStorage::ALL, fields.next_or_zero())?;
        global.comdat = self.comdat(fields.next_or_zero())?;
        let (prefix, personality) = (fields.next_or_zero(), fields.next_or_zero());
        global.dso_local = fields.next_or_zero() != 0;
        global.address_space = construct::address_space(fields.next_or_zero())?;
        global.partition = self.partition(&mut fields)?;
        global.kind = GlobalKind::Function(FunctionInfo { defined, call_conv, gc, ..FunctionInfo::default() });
        Ok([personality, prefix, prologue])
    }

    fn alias(&self, global: &mut Global, code: u32, mut fields: Fields) -> Result<[u64; 3]> {
        global.address_space = construct::address_space(fields.next()?)?;
        let target = fields.next()?.saturating_add(1);
        global.linkage = decode_linkage(fields.next()?)?;
        global.visibility = pick(Visibility::ALL, fields.next_or_zero())?;
        if code == code::ALIAS {
            global.dll_storage = pick(DllStorage::ALL, fields.next_or_zero())?;
            global.thread_local = pick_optional(TlsModel::ALL, fields.next_or_zero())?;
            global.unnamed_addr = pick(UnnamedAddr::ALL, fields.next_or_zero())?;
        } else {
            global.kind = GlobalKind::IFunc(Value::NONE);
        }
        global.dso_local = fields.next_or_zero() != 0;
        global.partition = self.partition(&mut fields)?;
        Ok([target, 0, 0])
    }

    /// Gives each global the constants that its record named.
    pub(super) fn connect_globals(&mut self) -> Result<()> {
        for &(id, fields) in &self.global_operands {
            let [first, second, third] = fields.map(|field| pick_optional(&self.tables.values, field));
            let operands: (_, _, _) = [first?, second?, third?].map(|entry| entry.map(|(value, _)| value)).into();
            match (&mut self.module.global_mut(id).kind, operands) {
                (GlobalKind::Function(info), operands) => (info.personality, info.prefix, info.prologue) = operands,
                (GlobalKind::Variable(variable), (initializer, ..)) => variable.initializer = initializer,
                (GlobalKind::Alias(target) | GlobalKind::IFunc(target), (value, ..)) => {
                    *target = value.unwrap_or_default()
                }
            }
        }
        Ok(())
    }
}
