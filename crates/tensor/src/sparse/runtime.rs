//! What generated code calls: private functions that are written once for each module, and the C library.

use super::*;
use terrace_support::{Diagnostic, HashMap, Result};

#[derive(Default)]
pub struct Helpers {
    /// The module's symbols, from the first time that they are needed.
    symbols: HashMap<&'static str, Op>,
    /// The name and the result types of the function for each job and type.
    functions: HashMap<(&'static str, Type), (&'static str, Vec<Type>)>,
    texts: HashMap<String, &'static str>,
    conflict: Option<Diagnostic>,
}

impl Helpers {
    /// Fails if the program has its own meaning for a C function that the code so far calls.
    pub fn check(&mut self) -> Result<()> {
        self.conflict.take().map_or(Ok(()), Err)
    }
}

impl Code<'_> {
    fn symbol(&self, name: &str) -> Option<Op> {
        let symbols = &mut self.helpers.borrow_mut().symbols;
        if symbols.is_empty() {
            // The ops of the outermost block are out of it while a pass rewrites them.
            self.with(|builder| {
                let top = builder.module.op(builder.module.root).blocks(0)[0];
                let ops = builder.module.ops.ids().map(|op| builder.module.op(op));
                symbols.extend(ops.filter(|op| op.data().parent == top).map(|op| (op.text("sym_name"), op.id)));
            });
        }
        symbols.get(name).copied()
    }

    fn unused_name(&self, job: &str) -> &'static str {
        let first = format!("sparse.{job}");
        let numbered = (self.helpers.borrow().symbols.len()..).map(|number| format!("sparse.{job}.{number}"));
        name(&[first].into_iter().chain(numbered).find(|name| self.symbol(name).is_none()).unwrap_or_default())
    }

    fn define(&self, kind: &str, symbol: &'static str, attrs: &[NamedAttr], body: &[Block]) {
        let op = self.with(|builder| {
            let top = builder.module.op(builder.module.root).blocks(0)[0];
            let attrs = [&[("sym_name", Attr::string(symbol))], attrs].concat();
            let op = Builder::new(builder.module, top, builder.offset).add(kind, &[], &[], &attrs);
            let region = builder.module.add_region(body);
            builder.module.push_region(op, region);
            op
        });
        self.helpers.borrow_mut().symbols.insert(symbol, op);
    }

    /// Calls the function that does `job` for tensors of type `ty`. The first call writes it with `body`.
    pub fn outlined(
        &self,
        (job, ty): (&'static str, Type),
        args: &[Value],
        body: impl FnOnce(&[Value]) -> Vec<Value>,
    ) -> Values {
        let known = self.helpers.borrow().functions.get(&(job, ty)).cloned();
        let (callee, results) = known.unwrap_or_else(|| {
            let inputs: Vec<Type> = args.iter().map(|&arg| self.ty(arg)).collect();
            let block = self.with(|builder| builder.module.add_block(&inputs));
            let results: Vec<Type> = self.elsewhere(block, || {
                let results = body(&self.with(|builder| builder.module.blocks[block].args.clone()));
                self.effect("func.return", &results);
                results.into_iter().map(|result| self.ty(result)).collect()
            });
            let attrs = [
                ("sym_visibility", Attr::string("private")),
                ("function_type", Attr::of_type(Type::function(inputs, results.clone()))),
                ("no_inline", Attr::UNIT),
            ];
            let callee = self.unused_name(job);
            self.define("func.func", callee, &attrs, &[block]);
            self.helpers.borrow_mut().functions.insert((job, ty), (callee, results.clone()));
            (callee, results)
        });
        self.with(|builder| {
            let call = builder.add("func.call", &[args], &results, &[("callee", Attr::symbol(callee))]);
            builder.module.op(call).results()
        })
    }

    /// Calls a C function, with `Type::NONE` for `void`. A variadic one has arguments after the `fixed` ones.
    fn call_with(&self, callee: &str, result: Type, fixed: &[Value], rest: Option<&[Value]>) -> Value {
        let widen = |&arg: &Value| if self.ty(arg) == Type::INDEX { self.convert(arg, Type::I64) } else { arg };
        let args: Vec<Value> = fixed.iter().chain(rest.unwrap_or_default()).map(widen).collect();
        let (params, result): (Vec<Type>, _) = (
            args[..fixed.len()].iter().map(|&arg| self.ty(arg)).collect(),
            Some(result).filter(|&ty| ty != Type::NONE),
        );
        let ty = Type::new(TypeKind::LlvmFunction { result, params, variadic: rest.is_some() });
        let declared = self.symbol(callee);
        if declared.is_none() {
            self.define("llvm.func", name(callee), &[("function_type", Attr::of_type(ty))], &[]);
        }
        self.with(|builder| {
            let mut attrs = vec![("callee", Attr::symbol(name(callee)))];
            let declared = declared.map(|op| builder.module.op(op));
            let is_func = declared.is_some_and(|op| op.name() == "func.func");
            if let Some(op) = declared
                && (op.type_attr("function_type").signature() != ty.signature() || !op.blocks(0).is_empty())
            {
                let problem = format!("has the name of C's `{callee}`, which sparse code needs as `{ty}`");
                self.helpers.borrow_mut().conflict = Some(op.unsupported(problem));
            }
            if !is_func {
                attrs.push(("op_bundle_sizes", Attr::i32s([])));
                attrs.extend(rest.map(|_| ("var_callee_type", Attr::of_type(ty))));
            }
            let call =
                builder.add(if is_func { "func.call" } else { "llvm.call" }, &[&args, &[]], result.as_slice(), &attrs);
            builder.module.op(call).results().first().copied().unwrap_or(Value::NONE)
        })
    }

    pub fn call_c(&self, callee: &str, result: Type, args: &[Value]) -> Value {
        self.call_with(callee, result, args, None)
    }

    /// Calls one of the `printf` family.
    pub fn call_printf(&self, callee: &str, target: &[Value], format: Value, args: &[Value]) -> Value {
        self.call_with(callee, Type::I32, &[target, &[format]].concat(), Some(args))
    }

    /// The address of a C string.
    pub fn text(&self, text: &str) -> Value {
        let known = self.helpers.borrow().texts.get(text).copied();
        let symbol = known.unwrap_or_else(|| {
            let (symbol, ty) = (self.unused_name("text"), TypeKind::Array(text.len() as u64 + 1, Type::I8));
            let attrs = [
                ("global_type", Attr::of_type(Type::new(ty))),
                ("linkage", dialects::llvm::LINKAGE.case("private")),
                ("constant", Attr::UNIT),
                ("value", Attr::string(&format!("{text}\0"))),
            ];
            self.define("llvm.mlir.global", symbol, &attrs, &[]);
            self.helpers.borrow_mut().texts.insert(text.into(), symbol);
            symbol
        });
        self.with(|b| b.value_with("llvm.mlir.addressof", &[], Type::POINTER, &[("global_name", Attr::symbol(symbol))]))
    }

    pub fn int32(&self, value: i64) -> Value {
        self.constant(Attr::int(value, Type::I32))
    }

    /// The address of a buffer's first element, as an `index`.
    pub fn address(&self, buffer: impl code::Term) -> Value {
        self.op("memref.extract_aligned_pointer_as_index", &[self.get(buffer)], Type::INDEX)
    }

    pub fn pointer(&self, address: impl code::Term) -> Value {
        self.op("llvm.inttoptr", &[self.convert(address, Type::I64)], Type::POINTER)
    }

    pub fn address_in(&self, pointer: Value) -> Value {
        self.to_index(self.op("llvm.ptrtoint", &[pointer], Type::I64))
    }

    /// Writes to standard error, and ends the program.
    pub fn exit_with(&self, format: Value, args: &[Value]) {
        self.call_printf("dprintf", &[self.int32(2)], format, args);
        self.call_c("exit", Type::NONE, &[self.int32(1)]);
    }

    /// Ends the program if `condition` holds. `message` may have a `%lu` for `number`.
    pub fn fail_if(&self, condition: Value, message: &str, number: impl code::Term) {
        self.when(condition, || {
            self.outlined(
                ("fail", Type::NONE),
                &[self.text(&format!("error: {message}\n")), self.get(number)],
                |args| {
                    self.exit_with(args[0], &args[1..]);
                    Vec::new()
                },
            );
        });
    }

    /// A new array of bytes. Sizes come from files and other data, so running out of memory gets a message.
    pub fn checked_bytes(&self, count: Value) -> Value {
        self.outlined(("allocate", Type::NONE), &[count], |args| {
            let bytes = self.array(args[0], Type::I8);
            self.fail_if(self.eq(self.address(bytes), 0), "a sparse tensor needs more memory than there is", 0);
            vec![bytes]
        })[0]
    }

    /// A product of sizes that stops at a number of elements which no memory holds, and so cannot wrap round.
    pub fn bounded_product(&self, left: Value, right: Value) -> Value {
        const TOO_MANY: i64 = 1 << 52;
        match [left, right].map(|side| self.known(side)) {
            [Some(left), Some(right)] => self.get(left.saturating_mul(right).min(TOO_MANY)),
            [Some(1), _] | [_, Some(1)] => self.min(self.mul(left, right), TOO_MANY),
            _ => self.mul(self.min(left, self.div(TOO_MANY, self.max(right, 1))), right),
        }
    }
}
