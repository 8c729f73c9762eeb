//! Functions that lowering adds to the module.

use super::*;
use ir::{Attr, AttrListId, AttrPlace, Attribute, Function, Global, GlobalId, Position};

/// From this size on, a buffer asks for huge pages, which are far quicker to fault in and to walk across.
const HUGE_BUFFER_BYTES: i64 = 4 << 20;
const PAGE_BYTES: i64 = 4096;
const MADV_HUGEPAGE: i64 = 14;

impl Lowering<'_> {
    /// The local function `name`. If it is new, `body` gets its arguments and gives its result.
    pub(super) fn helper(
        &mut self,
        name: &str,
        (result, params): (Type, &[Type]),
        attrs: AttrListId,
        body: impl FnOnce(&mut Self, &[Value]) -> Result<Option<Value>>,
    ) -> Result<GlobalId> {
        let (module, mut is_new) = (self.b.module, false);
        let id = module.get_or_add_global(name.as_bytes(), |name| {
            is_new = true;
            let plain = Global::definition(name, module.make_function_type(result, params, false));
            Global { linkage: ir::Linkage::Internal, attrs, ..plain }
        });
        if is_new {
            let outer = std::mem::replace(self.b.function, Function::new(id, params));
            let position = std::mem::replace(&mut self.b.position, Position::End(Function::ENTRY));
            let value = body(self, &self.b.function.args().map(Value::from).collect::<Vec<_>>())?;
            self.b.ret(value);
            module.set_body(id, std::mem::replace(self.b.function, outer));
            self.b.position = position;
        }
        Ok(id)
    }

    pub(super) fn heap_memory(&mut self, bytes: Value) -> Value {
        let module = self.b.module;
        if module.as_i64(bytes).is_some_and(|bytes| bytes < HUGE_BUFFER_BYTES) {
            return self.call("malloc", Type::PTR, &[bytes]);
        }
        let with = |list, place, attr| module.edit_attrs(list, place, |attrs| attrs.push(Attribute::Flag(attr)));
        let attrs = with(AttrListId::EMPTY, AttrPlace::Result, Attr::NoAlias);
        let attrs = with(attrs, AttrPlace::Function, Attr::NoInline);
        let allocate = self.helper("terrace.allocate", (Type::PTR, &[Type::I64]), attrs, |this, args| {
            let memory = this.call("malloc", Type::PTR, args);
            let is_huge = this.b.icmp_int(IntPredicate::Sge, args[0], HUGE_BUFFER_BYTES);
            this.when(is_huge, |this| {
                let first_page = this.aligned_up(memory, PAGE_BYTES);
                let length = this.b.binary_int(Opcode::Sub, args[0], PAGE_BYTES);
                this.call("madvise", Type::I32, &[first_page, length, module.int(Type::I32, MADV_HUGEPAGE)]);
                Ok(_ = this.b.ret(Some(memory)))
            })?;
            Ok(Some(memory))
        });
        self.b.call(allocate.expect("a body that lowers no op").into(), Type::PTR, &[bytes]).into()
    }

    pub(super) fn aligned_up(&mut self, memory: Value, align: i64) -> Value {
        let number = self.b.cast(Opcode::PtrToInt, memory, Type::I64);
        let negated = self.b.neg(number);
        let gap = self.b.binary_int(Opcode::And, negated, align - 1);
        self.b.ptr_add(Flags::empty(), memory, gap)
    }
}
