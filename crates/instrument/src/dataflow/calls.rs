//! How labels cross calls: in thread-local areas, where each argument's start at a multiple of 2.

use super::abi_list::Category;
use super::*;
use crate::runtime::AREA_BYTES;

const SLOT: Align = Align::of(2);

/// Where the labels of arguments of these types are, for as many as there is room for.
fn offsets<'a>(module: &'a Module, types: &'a [Type]) -> impl Iterator<Item = u64> + 'a {
    types.iter().scan(0, |next, &ty| {
        let (offset, size) = (*next, module.alloc_size(label_type(module, ty)));
        *next += SLOT.round_up(size);
        (offset + size <= AREA_BYTES).then_some(offset)
    })
}

impl Walker<'_> {
    fn is_native(&self) -> bool {
        self.tool.native.contains_key(&self.b.function.id)
    }

    fn receive(&mut self, inst: Inst, area: Area, offset: u64) {
        let (module, ty) = (self.b.module, self.b.function.ty(inst));
        self.labels.set(inst, self.b.load(label_type(module, ty), area.at(module, offset), SLOT));
    }

    pub(super) fn enter_function(&mut self) {
        let module = self.b.module;
        let params = &module.function_type(module.global(self.b.function.id).value_type).params;
        crate::move_to_prologue(&mut self.b);
        if !self.is_native() {
            self.b
                .function
                .args()
                .zip(offsets(module, params))
                .for_each(|(arg, at)| self.receive(arg, self.tool.arguments, at));
        }
    }

    pub(super) fn leave_function(&mut self, ret: Inst) {
        let (module, value) = (self.b.module, self.b.function.operands(ret).next());
        let fits = |&value: &Value| offsets(module, &[self.b.type_of(value)]).next().is_some();
        if let Some(value) =
            value.filter(fits).filter(|_| !self.is_native() && crate::tail_call_before(self.b.function, ret).is_none())
        {
            self.b.store(self.label(value), self.tool.result.at(module, 0), SLOT);
        }
    }

    pub(super) fn call(&mut self, call: Inst) {
        let (module, op) = (self.b.module, self.b.function.op(call));
        let args: Vec<Value> = self.b.function.call_args(module, call).collect();
        let callee = self.b.function.direct_callee(call);
        let rule = match callee.and_then(|callee| self.tool.native.get(&callee)) {
            _ if shadow::is_inline_asm(&self.b, call) || shadow::named_intrinsic(&self.b, call).is_some() => {
                Some(Category::Functional)
            }
            Some(&rule) => rule,
            None => return self.instrumented_call(call, &args),
        };
        let name = callee.map_or(&[][..], |callee| module.global_name(callee));
        match rule {
            Some(Category::Custom) => self.custom_call(call, &args, name),
            Some(Category::Functional) if !op.ty.is_void() => {
                let label = self.joined(&args);
                self.define(call, label);
            }
            Some(_) => {}
            None => _ = runtime::call(&mut self.b, "__dfsan_unimplemented", &[runtime::string(module, name)]),
        }
    }

    fn instrumented_call(&mut self, call: Inst, args: &[Value]) {
        let (module, op) = (self.b.module, self.b.function.op(call));
        let signature = module.function_type(module.call_info(op.call_info().expect("a call")).function_type);
        for (&arg, offset) in args.iter().zip(offsets(module, &signature.params)) {
            self.b.store(self.label(arg), self.tool.arguments.at(module, offset), SLOT);
        }
        if !op.ty.is_void() && offsets(module, &[op.ty]).next().is_some() && !crate::is_must_tail(self.b.function, call)
        {
            shadow::move_after(&mut self.b, call);
            self.receive(call, self.tool.result, 0);
        }
    }

    /// After the named arguments come their labels, an array with those of the variadic ones, a place for that of the
    /// result, and then the variadic arguments.
    fn custom_call(&mut self, call: Inst, args: &[Value], name: &[u8]) {
        let (module, op) = (self.b.module, self.b.function.op(call));
        let mut info = module.call_info(op.call_info().expect("a call")).clone();
        let signature = module.function_type(info.function_type);
        let (named, variadic) = args.split_at(signature.params.len());
        let mut added: Vec<Value> = named.iter().map(|&arg| self.joined(&[arg])).collect();
        if signature.variadic {
            let array = *added.push_mut(self.b.stack_slot(module.make_array(LABEL, variadic.len() as u64), Align::ONE));
            for (index, &arg) in (0..).zip(variadic) {
                let (label, place) = (self.joined(&[arg]), self.b.offset(array, index));
                self.b.store(label, place, Align::ONE);
            }
        }
        let result = (!op.ty.is_void()).then(|| *added.push_mut(self.b.stack_slot(LABEL, Align::ONE)));

        // The callee's own attributes go with its name, and some of them decide how arguments are passed.
        let [at_site, declared] = self.b.function.call_attr_lists(module, call);
        let merged = |place| {
            let (first, second) = (module.attr_set(at_site.get(place)), module.attr_set(declared.get(place)));
            module.make_attr_set([second.all(), first.all()].concat())
        };
        let (mut attrs, extended) = (AttrList::default(), module.make_attr_set(vec![Attribute::Flag(Attr::ZeroExt)]));
        attrs.set(AttrPlace::Result, merged(AttrPlace::Result));
        for position in 0..args.len() {
            let moved = position + if position < named.len() { 0 } else { added.len() };
            attrs.set(AttrPlace::Param(moved), merged(AttrPlace::Param(position)));
        }
        (named.len()..2 * named.len()).for_each(|position| attrs.set(AttrPlace::Param(position), extended));
        let params: Vec<Type> = named.iter().chain(&added).map(|&value| self.b.type_of(value)).collect();
        (info.function_type, info.attrs) =
            (module.make_function_type(op.ty, &params, signature.variadic), module.make_attr_list(attrs));
        let kind = GlobalKind::Function(FunctionInfo::default());
        let callee =
            module.get_or_add_global(&[b"__dfsw_", name].concat(), |name| Global::new(name, info.function_type, kind));

        let rest: Vec<Value> = self.b.function.operands(call).skip(1 + named.len()).collect();
        let operands = [&[callee.into()], named, &added, &rest].concat();
        self.b.function.rewrite(
            call,
            op.with_aux(TailKind::None as u8).with_extra(module.make_call_info(info).0),
            &operands,
        );
        if let Some(place) = result {
            shadow::move_after(&mut self.b, call);
            let label = self.b.load(LABEL, place, Align::ONE);
            self.define(call, label);
        }
    }
}
