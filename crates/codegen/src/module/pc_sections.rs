//! `!pcsections`: tables of the addresses of marked functions and instructions, each followed by constants.

use super::ModuleEmitter;
use terrace_ir::{GlobalId, Md};
use terrace_mc::{Label, Section, SectionFlags, Stream, Value};
use terrace_support::{Diagnostic, Result};

impl ModuleEmitter<'_> {
    /// Adds an entry to each section that `node` names. That of a function has its size too, up to `end`.
    pub(super) fn emit_pc_entry(
        &self,
        stream: &mut Stream,
        function: GlobalId,
        node: Md,
        start: Label,
        end: Option<Label>,
    ) -> Result<()> {
        let (module, mut is_compact) = (self.module, None);
        for &item in module.md_operands(node) {
            if let Some(text) = module.md_string(item) {
                let name = text.split(|&byte| byte == b'!').next().unwrap_or(text);
                let mut section = Section::named(name);
                section.flags |= SectionFlags::ALLOC | SectionFlags::WRITE;
                (section.linked_to, section.unique) = (Some(self.own_symbol(function)), Some(function.0));
                stream.switch_section(self.context.section(section.in_group(self.group_of(function)?)));
                let (entry, compacts) = (stream.here(), text[name.len()..].contains(&b'C'));
                stream.value(Value::difference(start, entry), 4);
                match end.map(|end| Value::difference(end, start)) {
                    Some(size) if compacts => stream.uleb128(size),
                    Some(size) => stream.value(size, 4),
                    None => {}
                }
                is_compact = Some(compacts);
                continue;
            }
            for &datum in module.md_operands(item) {
                let Some((constant, is_compact)) = module.md_constant(datum).zip(is_compact) else {
                    return Err(Diagnostic::invalid(
                        "`!pcsections` takes names of sections, each with tuples of constants",
                    ));
                };
                match module
                    .as_u64(constant)
                    .filter(|_| is_compact && (2..=8).contains(&module.store_size(module.type_of(constant))))
                {
                    Some(number) => stream.uleb128(Value::constant(number as i64)),
                    None => self.lay_out(constant)?.emit(stream),
                }
            }
        }
        Ok(())
    }
}
