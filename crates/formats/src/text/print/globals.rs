//! The module's outline, and each kind of global.

use super::{LocalNames, Printer};
use terrace_ir::*;
use terrace_support::{HashSet, Result};

impl<'a> Printer<'a> {
    pub(super) fn whole_module(&mut self) -> Result<()> {
        let module = self.module;
        let mut globals = module.globals();
        let section = |id: GlobalId| match module.global(id).kind {
            GlobalKind::Variable(_) => 0,
            GlobalKind::Alias(_) => 1,
            GlobalKind::IFunc(_) => 2,
            GlobalKind::Function(_) => 3,
        };
        globals.sort_by_key(|&id| section(id));
        // Numbers must ascend in the order of definition.
        globals
            .iter()
            .filter(|&&id| module.global(id).name == Str::EMPTY)
            .for_each(|&id| _ = self.unnamed_globals.number(id));

        let mut comdats: Vec<_> = globals.iter().filter_map(|&id| module.global(id).comdat).collect();
        comdats.sort_unstable();
        comdats.dedup();
        for (index, comdat) in comdats.into_iter().map(|id| &module.comdats[id]).enumerate() {
            self.name(if index == 0 { "\n$" } else { "$" }, comdat.name);
            self.text(" = comdat ");
            self.text(comdat.selection.keyword());
            self.text("\n");
        }
        // Printing a call declares its intrinsic, so the declarations after the last body are listed only then.
        let is_last_declaration = |id: &&GlobalId| module.global(**id).as_function().is_some_and(|info| !info.defined);
        globals.truncate(globals.len() - globals.iter().rev().take_while(is_last_declaration).count());
        for (index, &id) in globals.iter().enumerate() {
            let info = module.global(id).as_function();
            self.text(if info.is_some() || index == 0 || section(globals[index - 1]) != section(id) {
                "\n"
            } else {
                ""
            });
            match info {
                Some(info) if info.defined => module.glance_at_body(id, |body| self.definition(body))?,
                Some(_) => self.function(id, None),
                None => self.data_global(id),
            }
        }
        let printed: HashSet<_> = globals.into_iter().collect();
        for id in module.globals().into_iter().filter(|id| !printed.contains(id)) {
            self.text("\n");
            self.function(id, None);
        }
        self.attribute_groups();
        self.metadata_definitions();

        let rest = std::mem::take(&mut self.out);
        self.header();
        let header = std::mem::replace(&mut self.out, rest);
        self.out.splice(..0, header);
        Ok(())
    }

    /// The body lives only for this call, and so does the printer that refers to it.
    fn definition(&mut self, body: &Function) {
        // Each move of a large buffer touches fresh memory, while room that stays unused costs nothing.
        if self.out.capacity() - self.out.len() < 64 * body.inst_capacity() {
            self.out.reserve((8 * self.out.len()).min(1 << 28));
        }
        self.nodes.locations = Default::default();
        self.nodes.locations.reserve(body.location_count());
        let module = self.module;
        let mut inner = std::mem::replace(self, Printer::new(module));
        inner.function(body.id, Some(body));
        *self = Printer { module, current: None, ..inner };
    }

    /// What precedes the globals. It is printed last, when the struct types in use are known.
    fn header(&mut self) {
        let module = self.module;
        let properties = [
            ("source_filename = ", module.source_filename),
            ("target datalayout = ", module.layout_text),
            ("target triple = ", module.triple),
        ];
        for (name, value) in properties.into_iter().filter(|property| property.1 != Str::EMPTY) {
            self.property(name, Some(value));
            self.text("\n");
        }
        for line in module.inline_asm.split_inclusive(|&byte| byte == b'\n') {
            self.text("module asm ");
            self.quoted(line.strip_suffix(b"\n").unwrap_or(line));
            self.text("\n");
        }
        let mut printed = 0;
        while let Some(&ty) = self.structs.members.get(printed) {
            self.text(if printed == 0 { "\n" } else { "" });
            self.ty(ty);
            self.text(" = type ");
            self.struct_body(ty);
            self.text("\n");
            printed += 1;
        }
    }

    fn linkage(&mut self, global: &Global) {
        let is_spelled =
            global.linkage != Linkage::External || global.is_declaration() && global.as_function().is_none();
        self.word_if(is_spelled, global.linkage.keyword());
        self.word_if(global.dso_local && !global.linkage.is_local(), "dso_local");
        self.word_if(global.visibility != Visibility::Default, global.visibility.keyword());
        self.word(global.dll_storage.keyword());
    }

    /// Section, partition, comdat and alignment, each after `separator`.
    fn placement(&mut self, global: &Global, separator: &str) {
        for (keyword, text) in [("section ", global.section), ("partition ", global.partition)] {
            self.text(if text.is_some() { separator } else { "" });
            self.property(keyword, text);
        }
        if let Some(comdat) = global.comdat.map(|id| &self.module.comdats[id]) {
            self.text(separator);
            self.text("comdat");
            if comdat.name != global.name {
                self.name("($", comdat.name);
                self.text(")");
            }
        }
        if let Some(align) = global.align {
            self.text(separator);
            self.framed("align ", align.bytes(), "");
        }
    }

    /// Spelled out unless it is 0 and the layout's `usual` one is too.
    pub(super) fn address_space(&mut self, before: &str, space: u32, usual: u32) {
        if space != 0 || usual != 0 {
            self.text(before);
            self.framed("addrspace(", space, ")");
        }
    }

    fn data_global(&mut self, id: GlobalId) {
        let global = self.module.global(id);
        self.global_name(id);
        self.text(" =");
        self.linkage(global);
        if let Some(model) = global.thread_local {
            self.word("thread_local");
            if model != TlsModel::GeneralDynamic {
                self.text(&format!("({})", model.keyword()));
            }
        }
        self.word(global.unnamed_addr.keyword());
        match &global.kind {
            GlobalKind::Variable(variable) => self.variable(global, variable),
            &GlobalKind::Alias(target) | &GlobalKind::IFunc(target) => {
                self.text(if matches!(global.kind, GlobalKind::Alias(_)) { " alias " } else { " ifunc " });
                self.ty(global.value_type);
                self.text(", ");
                // The grammar wants these expressions without their type, and any other target with it.
                let opcode = self.module.as_expr(target).map(|expr| expr.op.opcode);
                let is_bare = matches!(
                    opcode,
                    Some(Opcode::BitCast | Opcode::Gep | Opcode::PtrAdd | Opcode::AddrSpaceCast | Opcode::IntToPtr)
                );
                if is_bare { self.value(target) } else { self.typed(target) }
            }
            GlobalKind::Function(_) => {}
        }
        self.placement(global, ", ");
        self.attachments(global.attachments, ", ");
        self.attribute_group(global.attrs);
        self.text("\n");
    }

    fn variable(&mut self, global: &Global, variable: &Variable) {
        self.address_space(" ", global.address_space, 0);
        self.word_if(variable.externally_initialized, "externally_initialized");
        self.text(if variable.constant { " constant " } else { " global " });
        match variable.initializer {
            Some(initializer) => self.typed(initializer),
            None => self.ty(global.value_type),
        }
        if let Some(model) = variable.code_model {
            self.text(", code_model ");
            self.quoted(model.keyword().as_bytes());
        }
        for &mark in SanitizerMark::ALL.iter().filter(|&&mark| variable.sanitizer_marks >> mark as u8 & 1 != 0) {
            self.text(", ");
            self.text(mark.keyword());
        }
    }

    pub(super) fn function(&mut self, id: GlobalId, body: Option<&'a Function>) {
        let (module, global) = (self.module, self.module.global(id));
        let Some(info) = global.as_function() else { return };
        let FunctionType { result, params, variadic } = module.function_type(global.value_type);
        (self.current, self.locals) = (body, body.map(LocalNames::new).unwrap_or_default());
        self.text(if body.is_some() { "define" } else { "declare" });
        if body.is_none() {
            self.attachments(global.attachments, " ");
        }
        self.linkage(global);
        self.call_conv(info.call_conv);
        self.attributes(global.attrs, AttrPlace::Result);
        self.text(" ");
        self.ty(*result);
        self.text(" ");
        self.global_name(id);
        self.text("(");
        self.list(params.iter().enumerate(), |printer, (index, &param)| {
            printer.ty(param);
            printer.attributes(global.attrs, AttrPlace::Param(index));
            if body.is_some() {
                printer.local(" %", printer.locals.insts.get_or_default(Inst(index as u32)));
            }
        });
        self.end_parameters(*variadic, params.len());
        self.word(global.unnamed_addr.keyword());
        self.address_space(" ", global.address_space, module.layout.program_address_space);
        self.attribute_group(global.attrs);
        self.placement(global, " ");
        self.property(" gc ", info.gc);
        for (keyword, value) in
            [(" prefix ", info.prefix), (" prologue ", info.prologue), (" personality ", info.personality)]
        {
            if let Some(value) = value {
                self.text(keyword);
                self.typed(value);
            }
        }
        if let Some(body) = body {
            self.attachments(body.own_attachments, " ");
            self.body(body);
        }
        self.text("\n");
        self.current = None;
    }
}
