//! What instrumenting and profiles add to a module: entries of its lists, flags, and the weights of branches.

use crate::*;

impl Module {
    pub fn md_text(&self, text: &str) -> Md {
        self.unique_metadata(Metadata::String(self.intern(text.as_bytes())))
    }

    pub fn md_number(&self, ty: Type, number: u64) -> Md {
        self.unique_metadata(Metadata::Constant(self.uint(ty, number.into())))
    }

    pub fn md_tuple(&self, operands: impl IntoIterator<Item = Md>) -> Md {
        self.unique_metadata(Metadata::Tuple { distinct: false, operands: operands.into_iter().collect() })
    }

    /// Takes the place of any flag with that key. `behavior` is LangRef's number for what linking does with it.
    pub fn set_module_flag(&mut self, behavior: u64, key: &str, value: Md) {
        let flag = self.md_tuple([self.md_number(Type::I32, behavior), self.md_text(key), value]);
        let mut flags = self.named_nodes("llvm.module.flags").to_vec();
        flags.retain(|&old| self.md_operands(old).get(1).and_then(|&key| self.md_string(key)) != Some(key.as_bytes()));
        flags.push(flag);
        let name = self.intern(b"llvm.module.flags");
        match self.named_metadata.iter_mut().find(|list| list.0 == name) {
            Some(list) => list.1 = flags,
            None => self.named_metadata.push((name, flags)),
        }
    }

    /// The variable takes the value's type, and is back if it was removed.
    pub fn set_initializer(&mut self, id: GlobalId, value: Value) {
        let ty = self.type_of(value);
        let global = self.global_mut(id);
        if let GlobalKind::Variable(variable) = &mut global.kind {
            (variable.initializer, global.value_type, global.removed) = (Some(value), ty, false);
        }
    }

    /// The entries of an array such as `llvm.global_ctors`.
    pub fn listed(&self, name: &str) -> Vec<Value> {
        let list = self.find_global(name.as_bytes()).map(|id| self.global(id)).filter(|list| !list.removed);
        let Some(list) = list.and_then(|list| list.as_variable()?.initializer) else { return Vec::new() };
        (0..self.element_count(self.type_of(list))).filter_map(|index| self.element(list, index)).collect()
    }

    /// Adds to such an array, which is made if it is missing.
    pub fn append_to_list(&mut self, name: &str, added: &[Value]) {
        let entries = [&self.listed(name), added].concat();
        let Some(&first) = entries.first() else { return };
        let ty = self.make_array(self.type_of(first), entries.len() as u64);
        let list = self.get_or_add_global(name.as_bytes(), |name| Global {
            linkage: Linkage::Appending,
            ..Global::declared_variable(name, ty)
        });
        self.set_initializer(list, self.aggregate(ty, &entries));
    }
}

impl Function {
    pub fn set_attachment(&mut self, module: &Module, inst: Inst, kind: MdKind, node: Md) {
        self.set_attachments(inst, module.with_attachment(self.attachments(inst), kind, Some(node)));
    }

    /// Gives a branch or select its weights, or a call its count. They are scaled down to 32 bits.
    pub fn set_branch_weights(&mut self, module: &Module, inst: Inst, weights: &[u64]) {
        let excess = weights.iter().max().map_or(0, |max| 32u32.saturating_sub(max.leading_zeros()));
        let numbers = weights.iter().map(|&weight| module.md_number(Type::I32, (weight >> excess).max(weight.min(1))));
        let node = module.md_tuple([module.md_text("branch_weights")].into_iter().chain(numbers));
        self.set_attachment(module, inst, MdKind::PROF, node);
    }
}
