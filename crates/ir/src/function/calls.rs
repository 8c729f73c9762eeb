//! The parts of a call, an invoke, a `callbr` or an intrinsic.

use super::Function;
use crate::{
    Attr, AttrList, AttrListId, AttrPlace, AttrSet, Attribute, GlobalId, Inst, Intrinsic, Module, Opcode, Value,
};
use std::ops::Range;

impl Function {
    /// The global that `call` names as its callee.
    #[inline]
    pub fn direct_callee(&self, call: Inst) -> Option<GlobalId> {
        self.opcode(call).has_callee().then(|| self.operand(call, 0))?.as_global()
    }

    /// The name of that global, or no bytes.
    #[inline]
    pub fn callee_name<'a>(&self, module: &'a Module, call: Inst) -> &'a [u8] {
        self.direct_callee(call).map_or(&[], |callee| module.global_name(callee))
    }

    /// Which operands of `call` are its arguments.
    pub fn call_arg_range(&self, module: &Module, call: Inst) -> Range<usize> {
        let op = self.op(call);
        let successors = match op.opcode {
            Opcode::Invoke | Opcode::CallBr => {
                self.raw_operands(call).iter().rev().take_while(|operand| operand.as_block().is_some()).count()
            }
            _ => 0,
        };
        let bundled: u32 = op.call_info().map_or(0, |info| module.call_info(info).bundles.iter().map(|b| b.1).sum());
        usize::from(op.opcode.has_callee())..self.operand_count(call) - successors - bundled as usize
    }

    pub fn call_args(
        &self,
        module: &Module,
        call: Inst,
    ) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + Clone + use<'_> {
        self.raw_operands(call)[self.call_arg_range(module, call)].iter().map(|&arg| self.resolve(arg))
    }

    /// The attributes written on the call itself.
    #[inline]
    pub fn call_attrs(&self, module: &Module, call: Inst) -> AttrListId {
        self.op(call).call_info().map_or(AttrListId::EMPTY, |info| module.call_info(info).attrs)
    }

    /// The call's own list, and its callee's if it calls a function of its own type directly.
    #[inline]
    pub fn call_attr_lists<'a>(&self, module: &'a Module, call: Inst) -> [&'a AttrList; 2] {
        let Some(info) = self.op(call).call_info().map(|info| module.call_info(info)) else {
            return [module.attr_list(AttrListId::EMPTY); 2];
        };
        let callee = self.direct_callee(call).map(|callee| module.global(callee));
        let own = callee
            .filter(|callee| callee.value_type == info.function_type)
            .map_or(AttrListId::EMPTY, |callee| callee.attrs);
        [module.attr_list(info.attrs), module.attr_list(own)]
    }

    /// The sets of those two at `place`.
    pub fn call_attr_sets<'a>(&self, module: &'a Module, call: Inst, place: AttrPlace) -> [&'a AttrSet; 2] {
        let [own, callee] = self.call_attr_lists(module, call);
        [module.attr_set(own.get(place)), module.attr_set(callee.get(place))]
    }

    /// Whether the call or its direct callee has the attribute.
    pub fn call_has_attr(&self, module: &Module, call: Inst, place: AttrPlace, attr: Attr) -> bool {
        self.call_attr_sets(module, call, place).iter().any(|set| set.has(attr))
    }

    /// Whether `inst` is a `setjmp` or its like, after which any later call may come back here.
    #[inline]
    pub fn returns_twice(&self, module: &Module, inst: Inst) -> bool {
        let op = self.op(inst);
        op.intrinsic() == Some(Intrinsic::EhSjljSetjmp)
            || op.opcode.has_callee() && self.call_has_attr(module, inst, AttrPlace::Function, Attr::ReturnsTwice)
    }

    /// Changes the function attributes at one call.
    pub fn edit_call_attrs(&mut self, module: &Module, call: Inst, edit: impl FnOnce(&mut Vec<Attribute>)) {
        let op = self.op(call);
        let mut info = module.call_info(op.call_info().expect("a call")).clone();
        info.attrs = module.edit_attrs(info.attrs, AttrPlace::Function, edit);
        self.set_op(call, op.with_extra(module.make_call_info(info).0));
    }

    /// This function's own attributes at `place`.
    #[inline]
    pub fn attrs<'a>(&self, module: &'a Module, place: AttrPlace) -> &'a AttrSet {
        module.attrs(module.global(self.id).attrs, place)
    }
}
