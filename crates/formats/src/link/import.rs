//! Copies one module's globals, and all that they refer to, into the joined module.

use crate::{construct, output};
use terrace_ir::*;
use terrace_support::{Diagnostic, HashMap, HashSet, IdVec, Result};

/// The module that is being built, and what its inputs share.
#[derive(Default)]
pub(super) struct Joined {
    pub module: Module,
    /// Identified structs by their definitions, with names that lack any number at the end.
    structs: HashMap<StructType, Type>,
    struct_names: HashSet<Str>,
    comdats: HashMap<Str, ComdatId>,
    /// The element type and the elements of each `appending` variable.
    appended: Vec<(GlobalId, Type, Vec<Value>)>,
    named_nodes: HashSet<(Str, Md)>,
    last_suffix: u32,
}

impl Joined {
    /// `name`, with a number after it if it is taken.
    fn free_name(&mut self, name: &[u8], is_taken: impl Fn(&Self, &[u8]) -> bool) -> Str {
        let mut candidate = name.to_vec();
        while !name.is_empty() && is_taken(self, &candidate) {
            self.last_suffix += 1;
            candidate = [name, format!(".{}", self.last_suffix).as_bytes()].concat();
        }
        self.module.intern(&candidate)
    }

    pub fn reserve_global(&mut self, name: &[u8], address_space: u32) -> GlobalId {
        let name = self.free_name(name, |joined, name| joined.module.find_global(name).is_some());
        let empty = Global::declared_variable(name, Type::I8);
        self.module.add_global(Global { address_space, ..empty })
    }

    fn identified_struct(&mut self, name: &[u8], definition: StructType) -> Type {
        let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let stem = name[..name.len() - digits].strip_suffix(b".").unwrap_or(name);
        let key = StructType { name: Some(self.module.intern(stem)), ..definition };
        if let Some(&known) = self.structs.get(&key) {
            return known;
        }
        let name = self.free_name(name, |joined, name| joined.struct_names.contains(&joined.module.intern(name)));
        self.struct_names.insert(name);
        let ty = self.module.make_struct(StructType { name: Some(name), ..key.clone() });
        self.structs.insert(key, ty);
        ty
    }

    pub fn finish(mut self) -> Module {
        for (id, element, elements) in self.appended {
            let ty = self.module.make_array(element, elements.len() as u64);
            let initializer = Some(self.module.aggregate(ty, &elements));
            let global = self.module.global_mut(id);
            global.value_type = ty;
            if let GlobalKind::Variable(variable) = &mut global.kind {
                variable.initializer = initializer;
            }
        }
        self.module
    }
}

pub(super) struct Importer<'a, P> {
    source: &'a Module,
    joined: &'a mut Joined,
    prevails: P,
    globals: IdVec<GlobalId, GlobalId>,
    /// Globals of the source with the ids that await their contents, and whether each is a private copy.
    pending: Vec<(GlobalId, GlobalId, bool)>,
    types: HashMap<Type, Type>,
    constants: IdVec<ConstId, Value>,
    attr_lists: IdVec<AttrListId, AttrListId>,
    call_infos: IdVec<CallInfoId, CallInfoId>,
    attachment_sets: IdVec<Attachments, Attachments>,
    nodes: IdVec<Md, Md>,
    /// The nodes whose copying has begun.
    entered: IdVec<Md, bool>,
    scopes: Vec<u8>,
}

impl<'a, P: Fn(GlobalId) -> bool> Importer<'a, P> {
    pub fn new(source: &'a Module, joined: &'a mut Joined, globals: IdVec<GlobalId, GlobalId>, prevails: P) -> Self {
        Self {
            source,
            joined,
            prevails,
            globals,
            pending: Vec::new(),
            types: HashMap::default(),
            constants: IdVec::new(),
            attr_lists: IdVec::new(),
            call_infos: IdVec::new(),
            attachment_sets: IdVec::new(),
            nodes: IdVec::new(),
            entered: IdVec::new(),
            scopes: Vec::new(),
        }
    }

    /// Returns the module's flags, which are for the caller to merge.
    pub fn whole_module(&mut self) -> Result<Vec<Md>> {
        let source = self.source;
        self.joined.module.inline_asm.extend_from_slice(&source.inline_asm);
        for &scope in &source.sync_scopes {
            self.scopes.push(construct::sync_scope(&mut self.joined.module, source.str(scope))?);
        }
        let ids = source.globals();
        for &id in &ids {
            if (self.prevails)(id) {
                if self.globals[id] == GlobalId::NONE {
                    self.globals[id] = self.reserve(id);
                }
                self.pending.push((id, self.globals[id], false));
            }
        }
        self.pending.reverse();
        for id in ids.into_iter().filter(|&id| source.global(id).linkage == Linkage::Appending) {
            self.append(id)?;
        }
        let flags = self.named_metadata();
        while let Some((id, new, is_private)) = self.pending.pop() {
            self.fill(id, new, is_private)?;
        }
        Ok(flags)
    }

    fn named_metadata(&mut self) -> Vec<Md> {
        let mut flags = Vec::new();
        for (name, nodes) in &self.source.named_metadata {
            let (name, mut nodes) = (self.str(*name), nodes.iter().map(|&node| self.node(node)).collect::<Vec<_>>());
            let Joined { module, named_nodes, .. } = &mut *self.joined;
            if module.str(name) == super::flags::NAME {
                flags.extend(nodes);
                continue;
            }
            nodes.retain(|&node| named_nodes.insert((name, node)));
            match module.named_metadata.iter_mut().find(|entry| entry.0 == name) {
                Some(entry) => entry.1.extend(nodes),
                None => module.named_metadata.push((name, nodes)),
            }
        }
        flags
    }

    fn append(&mut self, id: GlobalId) -> Result<()> {
        let (source, new) = (self.source, self.globals[id]);
        let global = source.global(id);
        let Some(list) = global.as_variable().and_then(|variable| variable.initializer) else { return Ok(()) };
        let ArrayType { element, count } = source.array_type(global.value_type);
        if count > 1 << 24 {
            return Err(Diagnostic::unsupported("an `appending` array with more than 2^24 elements"));
        }
        let is_structors = matches!(source.global_name(id), b"llvm.global_ctors" | b"llvm.global_dtors");
        let (element, mut entries) = (self.ty(element), Vec::new());
        for entry in (0..count).filter_map(|index| source.element(list, index)) {
            // A constructor belongs to its key, and must not run twice when several modules define that.
            let key = source.element(entry, 2).and_then(Value::as_global).filter(|_| is_structors);
            if key.is_none_or(|key| (self.prevails)(key)) {
                entries.push(self.value(entry));
            }
        }
        match self.joined.appended.iter_mut().find(|entry| entry.0 == new) {
            Some((_, earlier, all)) if *earlier == element => all.extend(entries),
            Some(_) => {
                let name = source.shown_name(id);
                return Err(Diagnostic::invalid(format!("`@{name}` has other elements in an earlier module")));
            }
            None => self.joined.appended.push((new, element, entries)),
        }
        Ok(())
    }

    fn reserve(&mut self, id: GlobalId) -> GlobalId {
        let global = self.source.global(id);
        let new = self.joined.reserve_global(self.source.str(global.name), global.address_space);
        let reserved = self.joined.module.global_mut(new);
        (reserved.visibility, reserved.unnamed_addr) = (global.visibility, global.unnamed_addr);
        new
    }

    fn private_copy(&mut self, id: GlobalId) -> GlobalId {
        let new = self.reserve(id);
        self.pending.push((id, new, true));
        new
    }

    /// A local of a comdat that another module supplies is copied only if something else needs it.
    fn global(&mut self, id: GlobalId) -> GlobalId {
        if *self.globals.entry(id) == GlobalId::NONE {
            self.globals[id] = self.private_copy(id);
        }
        self.globals[id]
    }

    fn fill(&mut self, id: GlobalId, new: GlobalId, is_private: bool) -> Result<()> {
        let old = self.source.global(id);
        let kind = match &old.kind {
            GlobalKind::Function(info) => {
                let [personality, prefix, prologue] =
                    [info.personality, info.prefix, info.prologue].map(|part| part.map(|value| self.value(value)));
                let gc = info.gc.map(|gc| self.str(gc));
                GlobalKind::Function(FunctionInfo { personality, prefix, prologue, gc, ..*info })
            }
            GlobalKind::Variable(variable) => {
                let own = variable.initializer.filter(|_| old.linkage != Linkage::Appending);
                GlobalKind::Variable(Variable { initializer: own.map(|value| self.value(value)), ..*variable })
            }
            &GlobalKind::Alias(target) => GlobalKind::Alias(self.aliasee(target)),
            &GlobalKind::IFunc(resolver) => GlobalKind::IFunc(self.value(resolver)),
        };
        let &Global { name, visibility, unnamed_addr, align, .. } = self.joined.module.global(new);
        let mut global = Global {
            name,
            kind,
            visibility,
            unnamed_addr,
            align: align.max(old.align),
            value_type: self.ty(old.value_type),
            section: old.section.map(|section| self.str(section)),
            partition: old.partition.map(|partition| self.str(partition)),
            comdat: old.comdat.filter(|_| !is_private).map(|comdat| self.comdat(comdat)),
            attachments: self.attachments(old.attachments),
            attrs: self.attrs(old.attrs),
            ..*old
        };
        if is_private {
            (global.linkage, global.visibility, global.dll_storage) =
                (Linkage::Private, Visibility::Default, DllStorage::Default);
        }
        *self.joined.module.global_mut(new) = global;
        if old.as_function().is_some_and(|info| info.defined) {
            let body = self.body(self.source.take_body(id)?, new);
            self.joined.module.set_body(new, body);
        }
        Ok(())
    }

    /// An alias names a place in its own module, even if another module's definition takes the target's name.
    fn aliasee(&mut self, target: Value) -> Value {
        let (base, offset) = self.source.split_offset(target);
        let is_replaced = |&id: &GlobalId| self.source.global(id).linkage.is_interposable() && !(self.prevails)(id);
        let Some(replaced) = base.as_global().filter(is_replaced) else { return self.value(target) };
        let copy = self.private_copy(replaced);
        self.joined.module.offset_pointer(copy.into(), offset, Flags::empty())
    }

    fn comdat(&mut self, id: ComdatId) -> ComdatId {
        let Comdat { name, selection } = self.source.comdats[id];
        let name = self.str(name);
        let Joined { comdats, module, .. } = &mut *self.joined;
        *comdats.entry(name).or_insert_with(|| module.comdats.push(Comdat { name, selection }))
    }

    fn body(&mut self, mut function: Function, id: GlobalId) -> Function {
        function.id = id;
        function.own_attachments = self.attachments(function.own_attachments);
        function.names.values_mut().for_each(|name| *name = self.str(*name));
        let mut locs = IdVec::filled(Loc::NONE, function.location_count());
        for loc in locs.ids() {
            let old = *function.location(loc).expect("a location below the count");
            let (scope, inlined_at) = (self.node(old.scope), self.node(old.inlined_at));
            locs[loc] = function.add_location(Location { scope, inlined_at, ..old });
        }
        for inst in function.args().chain(function.all_insts()).collect::<Vec<_>>() {
            function.set_op(inst, self.op(function.op(inst)));
            function.map_operands(inst, |operand| self.value(operand));
            function.set_attachments(inst, self.attachments(function.attachments(inst)));
            function.set_loc(inst, locs.get_or_default(function.loc(inst)));
            for mut record in function.take_records(inst) {
                for value in &mut record.values {
                    *value = self.value(output::recorded_value(self.source, &function, *value));
                }
                if let RecordKind::Assign { id, address_expression } = &mut record.kind {
                    (*id, *address_expression) = (self.node(*id), self.node(*address_expression));
                }
                (record.variable, record.expression) = (self.node(record.variable), self.node(record.expression));
                function
                    .add_record(Position::Before(inst), DebugRecord { loc: locs.get_or_default(record.loc), ..record });
            }
        }
        // This drops the old locations and the replaced instructions, which still speak of the source module.
        function.compact_in_order(&self.joined.module, &function.blocks().collect::<Vec<_>>());
        function
    }

    fn op(&mut self, op: Op) -> Op {
        use Opcode::*;
        let extra = match (op.opcode, op.call_info()) {
            (_, Some(info)) => self.call_info(info).0,
            (Alloca | Gep, _) => self.ty(op.extra_type()).to_bits(),
            (Load | Store | Fence | CmpXchg | AtomicRmw, _) => {
                Atomicity { scope: self.scopes[usize::from(op.atomicity().scope)], ..op.atomicity() }.pack()
            }
            _ => op.extra,
        };
        Op { ty: self.ty(op.ty), extra, ..op }
    }

    fn call_info(&mut self, id: CallInfoId) -> CallInfoId {
        if *self.call_infos.entry(id) == CallInfoId::NONE {
            let old = self.source.call_info(id);
            let info = CallInfo {
                function_type: self.ty(old.function_type),
                call_conv: old.call_conv,
                attrs: self.attrs(old.attrs),
                bundles: old.bundles.iter().map(|&(tag, count)| (self.str(tag), count)).collect(),
            };
            self.call_infos[id] = self.joined.module.make_call_info(info);
        }
        self.call_infos[id]
    }

    fn str(&self, text: Str) -> Str {
        self.joined.module.intern(self.source.str(text))
    }

    fn type_list(&mut self, types: &[Type]) -> Box<[Type]> {
        types.iter().map(|&ty| self.ty(ty)).collect()
    }

    fn ty(&mut self, ty: Type) -> Type {
        if !(ty.is_aggregate() || ty.is_function() || ty.is_target()) {
            return ty;
        }
        if let Some(&known) = self.types.get(&ty) {
            return known;
        }
        let source = self.source;
        let new = if ty.is_array() {
            let element = self.ty(source.array_type(ty).element);
            self.joined.module.make_array(element, source.array_type(ty).count)
        } else if ty.is_struct() {
            let old = source.struct_type(ty);
            let definition = StructType { fields: self.type_list(&old.fields), ..*old };
            match old.name {
                Some(name) => self.joined.identified_struct(source.str(name), definition),
                None => self.joined.module.make_struct(definition),
            }
        } else if ty.is_function() {
            let old = source.function_type(ty);
            let (result, params) = (self.ty(old.result), self.type_list(&old.params));
            self.joined.module.make_function_type(result, &params, old.variadic)
        } else {
            let old = source.target_type(ty);
            let new =
                TargetType { name: self.str(old.name), types: self.type_list(&old.types), ints: old.ints.clone() };
            self.joined.module.make_target_type(new)
        };
        self.types.insert(ty, new);
        new
    }

    fn value(&mut self, value: Value) -> Value {
        match value.kind() {
            ValueKind::Global(id) => self.global(id).into(),
            ValueKind::Metadata(node) => self.node(node).into(),
            ValueKind::Pooled(id) => {
                if *self.constants.entry(id) == Value::NONE {
                    self.constants[id] = self.constant(self.source.constant(value).expect("a pooled constant"));
                }
                self.constants[id]
            }
            _ => value,
        }
    }

    fn constant(&mut self, Constant { ty, kind }: &Constant) -> Value {
        let mut kind = kind.clone();
        match &mut kind {
            ConstantKind::Splat(lane) => *lane = self.value(*lane),
            ConstantKind::Aggregate(parts) | ConstantKind::PtrAuth(parts) => {
                parts.iter_mut().for_each(|part| *part = self.value(*part));
            }
            ConstantKind::Expr(expr) => {
                expr.op = self.op(expr.op);
                expr.operands.iter_mut().for_each(|operand| *operand = self.value(*operand));
                expr.in_range = expr.in_range.map(|(low, high)| (self.value(low), self.value(high)));
            }
            // The blocks of a definition that has lost are gone.
            ConstantKind::BlockAddress(function, _) if !(self.prevails)(*function) => {
                return output::deleted_block_address(&self.joined.module, *ty);
            }
            ConstantKind::BlockAddress(id, _) | ConstantKind::DsoLocalEquivalent(id) | ConstantKind::NoCfi(id) => {
                *id = self.global(*id);
            }
            ConstantKind::InlineAsm(asm) => {
                asm.function_type = self.ty(asm.function_type);
                (asm.text, asm.constraints) = (self.str(asm.text), self.str(asm.constraints));
            }
            _ => {}
        }
        let ty = self.ty(*ty);
        self.joined.module.pool(ty, kind)
    }

    fn attr_set(&mut self, set: AttrSetId) -> AttrSetId {
        let attributes = self.source.attr_set(set).all().iter().map(|attribute| match *attribute {
            Attribute::Type(kind, ty) => Attribute::Type(kind, self.ty(ty)),
            Attribute::Range(low, high) => Attribute::Range(self.value(low), self.value(high)),
            Attribute::Text(key, value) => Attribute::Text(self.str(key), self.str(value)),
            _ => attribute.clone(),
        });
        let attributes = attributes.collect();
        self.joined.module.make_attr_set(attributes)
    }

    fn attrs(&mut self, id: AttrListId) -> AttrListId {
        if *self.attr_lists.entry(id) == AttrListId::NONE {
            let old = self.source.attr_list(id);
            let params = old.params.iter().map(|&set| self.attr_set(set)).collect();
            let list = AttrList { function: self.attr_set(old.function), result: self.attr_set(old.result), params };
            self.attr_lists[id] = self.joined.module.make_attr_list(list);
        }
        self.attr_lists[id]
    }

    fn attachments(&mut self, set: Attachments) -> Attachments {
        if set != Attachments::NONE && *self.attachment_sets.entry(set) == Attachments::NONE {
            let source = self.source;
            let copy = |&(kind, node)| (self.joined.module.md_kind(source.md_kind_name(kind)), self.node(node));
            let mut entries: Vec<_> = source.attachments(set).iter().map(copy).collect();
            self.attachment_sets[set] = construct::attachments(&self.joined.module, &mut entries);
        }
        self.attachment_sets.get_or_default(set)
    }

    /// Operands are copied first, so that equal nodes of different modules, such as the types of `!tbaa`, become one.
    fn node(&mut self, root: Md) -> Md {
        let source = self.source;
        if source.metadata(root).is_none() || self.entered.get_or_default(root) {
            return self.nodes.get_or_default(root);
        }
        // What a distinct node refers to waits, so that only a cycle without one keeps a node from being shared.
        let (mut stack, mut postponed) = (vec![(root, false)], Vec::new());
        while let Some((id, has_operands)) = stack.pop().or_else(|| postponed.pop()) {
            let Some(node) = source.metadata(id) else { continue };
            if has_operands {
                self.copy_node(id, node.clone());
            } else if !std::mem::replace(self.entered.entry(id), true) {
                let list = if node.is_distinct() { &mut postponed } else { &mut stack };
                list.push((id, true));
                node.for_each_operand(|operand| list.push((operand, false)));
            }
        }
        self.nodes[root]
    }

    fn copy_node(&mut self, id: Md, mut node: Metadata) {
        match &mut node {
            Metadata::String(text) => *text = self.str(*text),
            Metadata::Constant(value) => *value = self.value(*value),
            _ => node.map_operands(|operand| {
                if *self.nodes.entry(operand) == Md::NONE {
                    self.nodes[operand] = self.joined.module.reserve_metadata();
                }
                self.nodes[operand]
            }),
        }
        match self.nodes.entry(id) {
            slot @ &mut Md::NONE => *slot = self.joined.module.unique_metadata(node),
            &mut reserved => _ = self.joined.module.define_metadata(reserved, node),
        }
    }
}
