//! Parallel loops on a GPU: the body becomes a kernel, with a thread for each round.
//!
//! The program calls the launcher with the kernel's name and arguments, and with the extent of each buffer that they
//! point into. If there turns out to be no such kernel, because its body needs the host, the loop runs where it is.

use super::threads::{Work, captured_by};
use super::*;

/// The variable that holds the kernels' code, and the function that launches one.
pub const KERNEL_CODE: &str = "terrace_gpu_code";
pub const LAUNCHER: &str = "terrace_gpu_launch";
/// How the name of each kernel starts.
pub const KERNEL_PREFIX: &str = "terrace$kernel";
/// On an `scf.for` whose rounds are independent.
pub(crate) const INDEPENDENT: &str = "terrace.independent";

const WORD: Align = Align::of(8);
/// A kernel's parameters have 4 KB in all.
const MAX_ARGUMENTS: usize = 500;

/// Whether all the memory that the body can reach is within the memrefs that it takes from outside.
fn is_self_contained(op: OpRef, captured: &[mlir::Value]) -> bool {
    let is_number = |ty: mlir::Type| ty.is_int_or_index() || ty.is_float();
    let is_plain = |ty: mlir::Type| match ty.is_memref() {
        true => ty.is_ranked() && is_number(ty.element().element()),
        false => is_number(ty) && ty.width() <= 64,
    };
    let mut leaves_view = false;
    op.walk(&mut |inner| {
        leaves_view |= inner.name().starts_with("llvm.")
            || inner.name().starts_with("memref.extract")
            || inner.name() == "memref.reinterpret_cast"
    });
    !leaves_view && captured.iter().all(|&value| is_plain(op.module.ty(value)))
}

impl<'a> Lowering<'a> {
    /// Returns whether the loop has run, or `None` if it cannot be launched.
    pub(super) fn launch(&mut self, op: OpRef, ranges: &[[Value; 3]], work: &Work<'_, 'a>) -> Result<Option<Value>> {
        let (module, captured) = (self.b.module, captured_by(op));
        let counts: Vec<Value> = ranges.iter().map(|&range| self.round_count(range)).collect();
        let (total, outer) =
            (counts.iter().fold(self.index(1), |total, &count| self.b.mul(total, count)), self.all(&captured));
        let parts = [&outer[..], ranges.as_flattened(), &counts, &[total]].concat();
        // A pointer is always passed, since the launcher may have to move what it points to.
        let is_passed: Vec<bool> =
            parts.iter().map(|&part| !part.is_constant() || self.b.type_of(part).is_ptr()).collect();
        let args: Vec<Value> = parts.iter().zip(&is_passed).filter(|part| *part.1).map(|part| *part.0).collect();
        if !is_self_contained(op, &captured) || args.len() > MAX_ARGUMENTS {
            return Ok(None);
        }
        let (name, types) = (
            format!("{KERNEL_PREFIX}{}", module.global_count()),
            args.iter().map(|&arg| self.b.type_of(arg)).collect::<Vec<_>>(),
        );
        self.helper(&name, (Type::VOID, &types), ir::AttrListId::EMPTY, |this, params| {
            let mut params = params.iter().copied();
            let own =
                |(&part, &is_passed): (&Value, &bool)| if is_passed { params.next().unwrap_or(part) } else { part };
            let parts: Vec<Value> = parts.iter().zip(&is_passed).map(own).collect();
            this.bind(&captured, &parts);
            let (own_ranges, counts) = parts[outer.len()..].split_at(3 * ranges.len());
            this.each_thread(own_ranges.as_chunks().0, counts, work).map(|()| None)
        })?;
        self.bind(&captured, &outer);

        let (mut extents, mut first_part) = (Vec::new(), 0);
        for &value in &captured {
            if self.source.ty(value).is_memref() {
                let pointer = is_passed[..=first_part].iter().filter(|&&is_passed| is_passed).count();
                extents.push(self.index(pointer as i64));
                extents.extend(self.extent(value));
            }
            first_part += self.parts[value].len();
        }
        let [arguments, buffers] = [&args, &extents].map(|words| {
            let array = self.b.stack_slot(module.make_array(Type::I64, words.len() as u64), WORD);
            for (index, &word) in (0..).zip(words) {
                let place = self.b.offset(array, 8 * index);
                self.b.store(word, place, WORD);
            }
            array
        });
        let code = |name| ir::Global::declared_variable(name, Type::I8);
        let (code, name) =
            (module.get_or_add_global(KERNEL_CODE.as_bytes(), code).into(), self.text(Some(mlir::Attr::string(&name))));
        let [argument_count, buffer_count] = [args.len(), extents.len() / 3].map(|count| self.index(count as i64));
        let status =
            self.call(LAUNCHER, Type::I32, &[code, name, total, arguments, argument_count, buffers, buffer_count]);
        Ok(Some(self.b.icmp_int(IntPredicate::Ne, status, 0)))
    }

    /// Neighbouring threads get neighbouring rounds of the last loop. `counts` ends with their product.
    fn each_thread(&mut self, ranges: &[[Value; 3]], counts: &[Value], work: &Work<'_, 'a>) -> Result<()> {
        let [thread, block, threads, blocks] = ["tid", "ctaid", "ntid", "nctaid"].map(|name| {
            let number = self.call(&format!("llvm.nvvm.read.ptx.sreg.{name}.x"), Type::I32, &[]);
            self.b.cast(Opcode::ZExt, number, Type::I64)
        });
        let [start, stride] = [block, blocks].map(|count| self.b.mul(count, threads));
        let (first, options) = (self.b.add(start, thread), self.options);
        self.options = Options { gpu: false, threads: 1, ..options };
        let outcome = self.loops(
            &[[first, counts[ranges.len()], stride]],
            IntPredicate::Slt,
            Parts::new(),
            &mut |this, round, _| {
                let (mut rest, mut counters) = (round[0], vec![Value::NONE; ranges.len()]);
                for (dim, &[lower, _, step]) in ranges.iter().enumerate().rev() {
                    let mut own = rest;
                    if dim > 0 {
                        [own, rest] =
                            [Opcode::URem, Opcode::UDiv].map(|opcode| this.b.binary(opcode, rest, counts[dim]));
                    }
                    let offset = this.b.mul(own, step);
                    counters[dim] = this.b.add(lower, offset);
                }
                (work.body)(this, &counters).map(|_| Parts::new())
            },
        );
        self.options = options;
        outcome.map(drop)
    }

    /// Where a memref's bytes start and end, from its aligned pointer.
    fn extent(&mut self, memref: mlir::Value) -> [Value; 2] {
        let (view, zero) = (self.view(memref), self.index(0));
        let (mut ends, mut is_empty) = ([view.offset, self.b.binary_int(Opcode::Add, view.offset, 1)], Value::FALSE);
        for (&size, &stride) in view.sizes.iter().zip(&view.strides) {
            let (last, is_zero) = (self.b.binary_int(Opcode::Add, size, -1), self.b.icmp(IntPredicate::Eq, size, zero));
            let reach = self.b.mul(last, stride);
            is_empty = self.b.or(is_empty, is_zero);
            for (end, extreme) in ends.iter_mut().zip(["minsi", "maxsi"]) {
                let step = self.combine(extreme, reach, zero);
                *end = self.b.add(*end, step);
            }
        }
        ends.map(|end| {
            let bytes = self.b.binary_int(Opcode::Mul, end, view.element_size);
            self.b.select(is_empty, zero, bytes)
        })
    }
}
