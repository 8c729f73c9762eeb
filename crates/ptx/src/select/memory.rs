//! Local variables, loads, stores and atomic operations.

use super::*;
use terrace_analysis::{alloca_size, is_static_alloca, split_pointer};

/// A register or a name, and an offset from it.
#[derive(Clone)]
pub(super) struct Address {
    pub space: Space,
    pub base: String,
    pub offset: i64,
}

impl Address {
    pub fn parameter(name: &str) -> Self {
        Self { space: Space::Parameter, base: name.into(), offset: 0 }
    }

    pub fn plus(&self, bytes: u64) -> Self {
        Self { offset: self.offset + bytes as i64, ..self.clone() }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.offset == 0 { write!(out, "[{}]", self.base) } else { write!(out, "[{}+{}]", self.base, self.offset) }
    }
}

/// One register, or several in braces.
fn listed(operands: &[Operand]) -> (String, String) {
    let all = operands.iter().map(Operand::to_string).collect::<Vec<_>>().join(", ");
    if operands.len() == 1 { (String::new(), all) } else { (format!(".v{}", operands.len()), format!("{{{all}}}")) }
}

impl Selector<'_> {
    /// Declares a variable in local memory, and makes its address the result.
    pub(super) fn declare_local(&mut self, inst: Inst, size: u64, align: Align) -> Address {
        let (name, result) = (format!("$local{}", inst.0), self.result(inst));
        _ = writeln!(self.locals, "\t.local .align {} .b8 {name}[{}];", align.bytes(), size.max(1));
        put!(self, "mov.u64 {result}, {name}");
        Address { space: Space::Local, base: name, offset: 0 }
    }

    pub(super) fn allocate(&mut self, alloca: Inst, op: Op) {
        match alloca_size(self.module, self.function, alloca).filter(|_| is_static_alloca(self.function, alloca)) {
            Some(size) => _ = self.declare_local(alloca, size, op.align()),
            None => self.refuse("a dynamic `alloca`"),
        }
    }

    pub(super) fn address(&mut self, pointer: Value) -> Address {
        self.stated_space(self.type_of(pointer));
        let split = split_pointer(self.module, self.function, pointer);
        let (base, offset) = if i32::try_from(split.1).is_ok() { split } else { (pointer, 0) };
        let space = self.spaces.of(self.module, base);
        let (address, offset) = self.without_constant_index(base, offset).unwrap_or_else(|| (self.raw(base), offset));
        Address { space, base: self.in_register(address, Class::Double).to_string(), offset }
    }

    /// `&p[i + c]` as `&p[i]` and a larger offset, so that `ptxas` finds one address for neighbouring elements.
    fn without_constant_index(&mut self, pointer: Value, offset: i64) -> Option<(Operand, i64)> {
        let function = self.function;
        let step = function.defined_by(pointer, Opcode::PtrAdd)?;
        let scaled = function.operand(step, 1).as_inst().filter(|&inst| function.opcode(inst).is_binary())?;
        let product = self.wide_product(function.opcode(scaled), function.operand_array(scaled))?;
        let exact = if product.is_signed { Flags::NSW } else { Flags::NUW };
        let sum =
            function.defined_by(product.narrow, Opcode::Add).filter(|&sum| function.op(sum).flags.contains(exact))?;
        let [narrow, term] = function.operand_array(sum);
        let term = self.module.as_i64(term).filter(|&term| product.is_signed || term >= 0)?;
        let offset = i32::try_from(offset + term * product.factor).ok()?;
        let (start, address) = (self.like(function.operand(step, 0), step), self.fresh(Class::Double));
        self.multiply_wide(address, numbers::WideProduct { narrow, ..product });
        put!(self, "add.s64 {address}, {start}, {address}");
        Some((address, offset.into()))
    }

    /// Fills registers with neighbouring elements of `size` bytes. `kind` comes before the space.
    pub(super) fn load(&mut self, results: &[Operand], size: u64, address: &Address, kind: &str) {
        let (space, cache) =
            (address.space.suffix(), if address.space == Space::Unchanging && kind.is_empty() { ".nc" } else { "" });
        let print = |this: &mut Self, results: &[Operand]| {
            let (count, results) = listed(results);
            put!(this, "ld{kind}{space}{cache}{count}.b{} {results}, {address}", 8 * size);
        };
        if let &[result] = results {
            self.in_word(result, |this, word| print(this, &[word]))
        } else {
            print(self, results)
        }
    }

    pub(super) fn store(&mut self, values: &[Operand], size: u64, address: &Address, kind: &str) {
        let (count, values) = listed(values);
        put!(self, "st{kind}{}{count}.b{} {address}, {values}", address.space.suffix(), 8 * size);
    }

    /// A value in a register, as memory holds it.
    pub(super) fn storable(&mut self, value: Value) -> Operand {
        let ty = self.type_of(value);
        let operand = if ty == Type::I1 { self.extended(value, false) } else { self.operand(value) };
        self.in_register(operand, Class::of(ty))
    }

    /// Copies bytes in the widest steps that the alignment allows.
    pub(super) fn copy_bytes(&mut self, target: &Address, source: &Address, size: u64, align: Align) {
        let mut done = 0;
        while done < size {
            let step = 1 << (size - done).min(align.bytes()).min(8).ilog2();
            let carrier = [self.fresh(if step == 8 { Class::Double } else { Class::Word })];
            self.load(&carrier, step, &source.plus(done), "");
            self.store(&carrier, step, &target.plus(done), "");
            done += step;
        }
    }

    pub(super) fn access(&mut self, inst: Inst, op: Op) {
        let (function, is_load) = (self.function, op.opcode == Opcode::Load);
        let members = self.groups.remove(&inst).unwrap_or_else(|| [inst].into_iter().collect());
        let Some(&first) = members.first() else { return };
        let ty = if is_load { op.ty } else { self.type_of(function.operand(inst, 0)) };
        let (mut address, size) =
            (self.address(function.operand(first, usize::from(!is_load))), self.module.store_size(ty));
        if address.space == Space::Global
            && function.attachment(self.module, inst, MdKind::INVARIANT_LOAD).is_some()
            && members.len() == 1
        {
            address.space = Space::Unchanging;
        }
        // No other thread can see the rest.
        let is_visible = matches!(address.space, Space::Generic | Space::Global | Space::Shared);
        let kind = if is_visible && !op.is_simple_access() { ".volatile" } else { "" };
        self.fence_before(op);
        let step = function.op(first).align().bytes();
        if step < size {
            self.access_in_pieces(inst, &address, size, step, kind);
        } else if is_load {
            let results: Vec<Operand> = members.iter().map(|&load| self.result(load)).collect();
            self.load(&results, size, &address, kind);
        } else {
            let values: Vec<Operand> = members.iter().map(|&store| self.storable(function.operand(store, 0))).collect();
            self.store(&values, size, &address, kind);
        }
        self.fence_after(op);
    }

    /// A GPU faults on an access that is not aligned to its size.
    fn access_in_pieces(&mut self, inst: Inst, address: &Address, size: u64, step: u64, kind: &str) {
        let (whole, piece) = (self.fresh(Class::Double), self.fresh(Class::Double));
        let bits = |operand| if let Operand::Reg(class, _) = operand { &class.bits()[1..] } else { "64" };
        if self.function.opcode(inst) == Opcode::Load {
            self.copy(whole, Operand::Number(0));
            for offset in (0..size).step_by(step as usize).collect::<Vec<_>>().into_iter().rev() {
                self.load(&[piece], step, &address.plus(offset), kind);
                put!(self, "shl.b64 {whole}, {whole}, {}", 8 * step);
                put!(self, "or.b64 {whole}, {whole}, {piece}");
            }
            let result = self.result(inst);
            put!(self, "cvt.u{}.u64 {result}, {whole}", bits(result));
        } else {
            let value = self.storable(self.function.operand(inst, 0));
            put!(self, "cvt.u64.u{} {whole}, {value}", bits(value));
            for offset in (0..size).step_by(step as usize) {
                put!(self, "shr.u64 {piece}, {whole}, {}", 8 * offset);
                self.store(&[piece], step, &address.plus(offset), kind);
            }
        }
    }

    /// The threads that an atomic operation is for; `None` for just its own.
    fn scope(&mut self, op: Op) -> Option<&'static str> {
        match self.module.str(self.module.sync_scopes[usize::from(op.atomicity().scope)]) {
            b"singlethread" => None,
            b"block" => Some("cta"),
            b"device" | b"cluster" => Some("gpu"),
            _ => Some("sys"),
        }
    }

    fn fence(&mut self, op: Op) {
        if let Some(scope) = self.scope(op) {
            put!(self, "membar.{}", scope.replace("gpu", "gl"));
        }
    }

    fn fence_before(&mut self, op: Op) {
        if matches!(op.atomicity().ordering, Ordering::Release | Ordering::AcqRel | Ordering::SeqCst) {
            self.fence(op);
        }
    }

    fn fence_after(&mut self, op: Op) {
        let Atomicity { ordering, failure, .. } = op.atomicity();
        let acquires = |ordering| matches!(ordering, Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst);
        if op.opcode != Opcode::Store && (acquires(ordering) || acquires(failure)) {
            self.fence(op);
        }
    }

    pub(super) fn atomic(&mut self, inst: Inst, op: Op) {
        use RmwOp::*;
        if op.opcode == Opcode::Fence {
            return self.fence(op);
        }
        let args: Vec<Value> = self.function.operands(inst).collect();
        let (address, bits, results) =
            (self.address(args[0]), 8 * self.module.store_size(self.type_of(args[1])), self.results(inst));
        if !matches!(address.space, Space::Generic | Space::Global | Space::Shared) {
            return self.refuse("an atomic update of a local variable");
        }
        let values: Vec<Operand> = args[1..].iter().map(|&arg| self.operand(arg)).collect();
        // As with LLVM, an update is atomic for the whole device unless it asks for less.
        let is_for_block = self.scope(op) == Some("cta") && self.device.has_pascal_atomics();
        let (scope, space) = (if is_for_block { ".cta" } else { "" }, address.space.suffix());
        if let [expected, new] = values[..] {
            self.fence_before(op);
            put!(self, "atom{scope}{space}.cas.b{bits} {}, {address}, {expected}, {new}", results[0]);
            put!(self, "setp.eq.b{bits} {}, {}, {expected}", results[1], results[0]);
        } else {
            let name = match op.atomicity().rmw {
                Add => "add.u",
                And => "and.b",
                Or => "or.b",
                Xor => "xor.b",
                Max => "max.s",
                Min => "min.s",
                UMax => "max.u",
                UMin => "min.u",
                FAdd => "add.f",
                UIncWrap => "inc.u",
                UDecWrap => "dec.u",
                _ => "exch.b",
            };
            self.fence_before(op);
            put!(self, "atom{scope}{space}.{name}{bits} {}, {address}, {}", results[0], values[0]);
        }
        self.fence_after(op);
    }
}
