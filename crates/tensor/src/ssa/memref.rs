//! Buffers: their descriptors, allocation, views and accesses.

use super::*;
use mlir::dialects::arith::RMW_KIND;
use mlir::dialects::shaped::{kept_dims, reassociation, slice_of};

/// The parts of a ranked memref.
#[derive(Clone)]
pub struct View {
    allocated: Value,
    pub aligned: Value,
    pub offset: Value,
    pub sizes: Vec<Value>,
    pub strides: Vec<Value>,
    pub element_size: i64,
}

impl View {
    fn parts(self) -> Parts {
        [self.allocated, self.aligned, self.offset].into_iter().chain(self.sizes).chain(self.strides).collect()
    }
}

impl Lowering<'_> {
    fn element_size(&self, ty: mlir::Type) -> i64 {
        self.b.module.alloc_size(self.ty(ty.element())) as i64
    }

    /// Takes from the type what it knows. Of an unranked memref it gives only the pointers and the offset.
    pub(super) fn view(&mut self, memref: mlir::Value) -> View {
        let (ty, mut parts) = (self.source.ty(memref), self.all(&[memref]));
        let (strides, offset) = ty.strides().filter(|_| ty.is_ranked()).unwrap_or((Vec::new(), DYNAMIC));
        if !ty.is_ranked() {
            parts = self.load(mlir::Type::memref(&[], ty.element()), parts[1]);
        }
        for (part, &known) in parts[2..]
            .iter_mut()
            .zip([offset].iter().chain(ty.shape()).chain(&strides))
            .filter(|entry| *entry.1 != DYNAMIC)
        {
            *part = self.index(known);
        }
        let (sizes, strides) = parts[3..].split_at(ty.rank());
        View {
            allocated: parts[0],
            aligned: parts[1],
            offset: parts[2],
            sizes: sizes.into(),
            strides: strides.into(),
            element_size: self.element_size(ty),
        }
    }

    pub(super) fn times(&mut self, left: Value, right: Value) -> Value {
        if self.b.module.as_i64(right) == Some(1) {
            left
        } else {
            self.b.binary_with(Opcode::Mul, Flags::NSW, left, right)
        }
    }

    fn linear(&mut self, view: &View, indices: &[Value]) -> Value {
        indices.iter().zip(&view.strides).fold(view.offset, |total, (&index, &stride)| {
            let step = self.times(index, stride);
            if self.b.module.is_zero(total) { step } else { self.b.binary_with(Opcode::Add, Flags::NSW, total, step) }
        })
    }

    /// The strides of rows that follow each other, and the bytes of them all.
    fn contiguous(&mut self, sizes: &[Value], element_size: i64) -> (Vec<Value>, Value) {
        let (mut strides, mut count) = (sizes.to_vec(), self.index(1));
        for stride in strides.iter_mut().rev() {
            (*stride, count) = (count, self.times(*stride, count));
        }
        (strides, self.times(count, self.index(element_size)))
    }

    fn sizes(&self, op: OpRef) -> Vec<Value> {
        let mut dynamic = self.all(op.group("sizes")).into_iter();
        op.result_type()
            .shape()
            .iter()
            .filter_map(|&size| if size == DYNAMIC { dynamic.next() } else { Some(self.index(size)) })
            .collect()
    }

    pub(super) fn stack_memory(&mut self, bytes: Value, align: Align) -> Value {
        self.b
            .emit(ir::Op::new(Opcode::Alloca, Type::PTR).with_aux(align.0).with_extra(Type::I8.to_bits()), &[bytes])
            .into()
    }

    pub(super) fn copy_bytes(&mut self, target: Value, source: Value, bytes: Value) {
        self.b.intrinsic(Intrinsic::Memcpy, Type::VOID, &[target, source, bytes, self.b.module.zero(Type::I1)]);
    }

    /// A new buffer for the op's result.
    fn allocate(&mut self, op: OpRef, sizes: Vec<Value>) -> Result<View> {
        let (ty, element_size) = (op.result_type(), self.element_size(op.result_type()));
        let ((mut strides, mut bytes), mut offset) = (self.contiguous(&sizes, element_size), self.index(0));
        if let Some((own_strides, own_offset)) =
            ty.strides().filter(|_| ty.layout().is_some() && op.name().starts_with("memref"))
        {
            if own_strides.iter().chain([&own_offset]).any(|&entry| entry < 0) {
                return Err(op.unsupported("cannot be lowered with dynamic or negative strides"));
            }
            (strides, offset) =
                (own_strides.into_iter().map(|stride| self.index(stride)).collect(), self.index(own_offset));
            let end = self.linear(
                &View {
                    allocated: offset,
                    aligned: offset,
                    offset: self.index(own_offset + 1),
                    sizes: Vec::new(),
                    strides: strides.clone(),
                    element_size,
                },
                &sizes,
            );
            bytes = self.times(end, self.index(element_size));
        }
        let align = (op.int("alignment").min(1 << 30) as u64)
            .max(self.b.module.abi_align(self.ty(ty.element())).bytes())
            .next_power_of_two();
        let (allocated, aligned) = if op.mnemonic() == "alloca" {
            let memory = match self.b.module.as_u64(bytes).filter(|_| needs_one_slot(op)) {
                Some(bytes) => self.b.stack_slot(self.b.module.make_array(Type::I8, bytes), Align::of(align)),
                None => self.stack_memory(bytes, Align::of(align)),
            };
            (memory, memory)
        } else if align <= 16 {
            let memory = self.heap_memory(bytes);
            (memory, memory)
        } else {
            let padded = self.b.binary_int(Opcode::Add, bytes, align as i64);
            let memory = self.heap_memory(padded);
            (memory, self.aligned_up(memory, align as i64))
        };
        Ok(View { allocated, aligned, offset, sizes, strides, element_size })
    }

    fn copy(&mut self, source: &View, target: &View, types: [mlir::Type; 2]) -> Result<()> {
        if types.iter().all(|ty| ty.layout().is_none()) {
            let bytes = self.contiguous(&source.sizes, source.element_size).1;
            return Ok(_ = self.b.intrinsic(
                Intrinsic::Memmove,
                Type::VOID,
                &[target.aligned, source.aligned, bytes, self.b.module.zero(Type::I1)],
            ));
        }
        let (ranges, element) = (
            source.sizes.iter().map(|&size| [self.index(0), size, self.index(1)]).collect::<Vec<_>>(),
            self.ty(types[0].element()),
        );
        self.loops(&ranges, IntPredicate::Slt, Parts::new(), &mut |this, indices, nothing| {
            let [from, to] = [source, target].map(|view| this.address(view, indices, Flags::INBOUNDS | Flags::NUSW));
            let value = this.b.load(element, from, this.align(element));
            this.b.store(value, to, this.align(element));
            Ok(nothing)
        })
        .map(drop)
    }

    fn unranked(&mut self, ty: mlir::Type, parts: Parts) -> Parts {
        if !ty.is_ranked() {
            return parts;
        }
        let descriptor = self.pack(ty, &parts);
        smallvec![self.index(ty.rank() as i64), self.spill(descriptor)]
    }

    /// A load, store, prefetch or atomic update of the op's `memref` at `indices`.
    pub(super) fn access(&mut self, op: OpRef, indices: &[Value]) -> Result<Parts> {
        let view = self.view(op.operand("memref"));
        if op.mnemonic().starts_with("vector_") {
            return self.contiguous_access(op, &view, indices);
        }
        let address = self.address(
            &view,
            indices,
            if op.mnemonic() == "prefetch" { Flags::empty() } else { Flags::INBOUNDS | Flags::NUSW },
        );
        match op.mnemonic() {
            "load" => return Ok(self.load(op.result_type(), address)),
            "store" => self.store(op.operand("value"), address),
            "prefetch" => {
                let [writes, locality, is_data] = ["isWrite", "localityHint", "isDataCache"]
                    .map(|name| self.b.module.int(Type::I32, op.int(name) & 3));
                self.b.intrinsic(Intrinsic::Prefetch, Type::VOID, &[address, writes, locality, is_data]);
            }
            _ => return self.atomic_update(op, address),
        }
        Ok(Parts::new())
    }

    fn atomic_update(&mut self, op: OpRef, address: Value) -> Result<Parts> {
        let (ty, width) = (self.ty(op.result_type()), op.result_type().width());
        if !matches!(width, 8 | 16 | 32 | 64) {
            return not_lowered(op);
        }
        let (bits, align) = (Type::int(width), self.align(ty));
        let atomicity = ir::Atomicity { failure: ir::Ordering::Monotonic, ..ir::Atomicity::new(ir::Ordering::AcqRel) };
        let (header, _) = self.start_loop(&[]);
        let first = self
            .b
            .emit(
                ir::Op::new(Opcode::Load, bits)
                    .with_aux(align.0)
                    .with_extra(ir::Atomicity::new(ir::Ordering::Monotonic).pack()),
                &[address],
            )
            .into();
        let old = self.b.bitcast(first, ty);
        let new = match op.attr("kind").and_then(|kind| RMW_KIND.keyword(kind)) {
            Some(kind) => self.combine(kind, old, self.get(op, "value")),
            None => self.run(op, 0, &[old])?[0],
        };
        let (new, pair) = (self.b.bitcast(new, bits), self.b.module.make_tuple(&[bits, Type::I1]));
        let outcome = self
            .b
            .emit(
                ir::Op::new(Opcode::CmpXchg, pair).with_aux(align.0).with_extra(atomicity.pack()),
                &[address, first, new],
            )
            .into();
        let succeeded = self.b.extract_value(outcome, 1);
        let failed = self.b.not(succeeded);
        self.when(failed, |this| Ok(this.jump(&header, &[])))?;
        Ok(smallvec![old])
    }

    pub(super) fn memref(&mut self, op: OpRef) -> Result<Parts> {
        let args = self.all(op.operands());
        let view = match op.mnemonic() {
            "load" | "store" | "prefetch" | "atomic_rmw" | "generic_atomic_rmw" => {
                return self.access(op, &self.all(op.group("indices")));
            }
            "alloc" | "alloca" => self.allocate(op, self.sizes(op))?,
            "get_global" => {
                let (sizes, global) = (self.sizes(op), functions::symbol(self.b.module, op.text("name")).into());
                View {
                    allocated: global,
                    aligned: global,
                    offset: self.index(0),
                    strides: self.contiguous(&sizes, 1).0,
                    sizes,
                    element_size: 0,
                }
            }
            "alloca_scope" => return self.run(op, 0, &[]),
            "dealloc" if op.name() == "bufferization.dealloc" => return self.conditional_frees(op),
            "assume_alignment" | "distinct_objects" | "memory_space_cast" => return Ok(args),
            "cast" if !op.result_type().is_ranked() => return Ok(self.unranked(op.operand_type(0), args)),
            "cast" => {
                return Ok(if op.operand_type(0).is_ranked() { args } else { self.load(op.result_type(), args[1]) });
            }
            "rank" => {
                return Ok(smallvec![if op.operand_type(0).is_ranked() {
                    self.index(op.operand_type(0).rank() as i64)
                } else {
                    args[0]
                }]);
            }
            "dim" => {
                let (dim, sizes) = (self.get(op, "index"), self.view(op.operands()[0]).sizes);
                let pick = |found, (&size, position)| {
                    let is_asked = self.b.icmp_int(IntPredicate::Eq, dim, position);
                    self.b.select(is_asked, size, found)
                };
                if let Some(&first) = sizes.first() {
                    return Ok(smallvec![sizes.iter().zip(0..).skip(1).fold(first, pick)]);
                }
                let (sizes, bytes) = (self.b.offset(args[1], 24), self.times(dim, self.index(8)));
                let address = self.b.ptr_add(Flags::empty(), sizes, bytes);
                return Ok(self.load(mlir::Type::INDEX, address));
            }
            "copy" if !op.operand_types().iter().all(|ty| ty.is_ranked()) => {
                let [source, target] = [0, 1].map(|position| {
                    let parts = self.unranked(op.operand_type(position), self.all(&[op.operands()[position]]));
                    let pair = self.aggregate(self.b.module.make_tuple(&[Type::I64, Type::PTR]), &parts);
                    self.spill(pair)
                });
                self.call(
                    "memrefCopy",
                    Type::VOID,
                    &[self.index(self.element_size(op.operand_type(0))), source, target],
                );
                return Ok(Parts::new());
            }
            _ if op.operand_types().first().is_some_and(|ty| ty.is_memref()) => return self.derived_view(op),
            _ => return not_lowered(op),
        };
        Ok(view.parts())
    }

    /// The ops that start from the descriptor of their first operand.
    fn derived_view(&mut self, op: OpRef) -> Result<Parts> {
        let (from, mut view) = (op.operand_type(0), self.view(op.operands()[0]));
        let slice = || slice_of(op).map(|list| self.mixed(list));
        match op.mnemonic() {
            "dealloc" => _ = self.call("free", Type::VOID, &[view.allocated]),
            "copy" => {
                let target = self.view(op.operand("target"));
                self.copy(&view, &target, [from, op.ty("target")])?;
            }
            "clone" if from.is_ranked() => {
                let source = view.clone();
                view = self.allocate(op, view.sizes)?;
                self.copy(&source, &view, [from, mlir::Type::memref(from.shape(), from.element())])?;
            }
            "realloc" => {
                let mut old = view;
                view = self.allocate(op, self.sizes(op))?;
                old.sizes[0] = self.combine("minui", old.sizes[0], view.sizes[0]);
                self.copy(&old, &view, [from; 2])?;
                self.call("free", Type::VOID, &[old.allocated]);
            }
            "extract_aligned_pointer_as_index" => {
                return Ok(smallvec![self.b.cast(Opcode::PtrToInt, view.aligned, Type::I64)]);
            }
            "extract_strided_metadata" => {
                return Ok([view.allocated, view.aligned, self.index(0)]
                    .into_iter()
                    .chain(view.parts().into_iter().skip(2))
                    .collect());
            }
            "reinterpret_cast" => {
                let [offsets, sizes, strides] = slice();
                (view.offset, view.sizes, view.strides) = (offsets[0], sizes, strides);
            }
            "subview" => {
                let [offsets, sizes, steps] = slice();
                let kept = subview_dims(op);
                view.offset = self.linear(&view, &offsets);
                view.strides = kept.iter().map(|&dim| self.times(view.strides[dim], steps[dim])).collect();
                view.sizes = kept.iter().map(|&dim| sizes[dim]).collect();
            }
            "transpose" => {
                let order = op.map("permutation").picked_dims().unwrap_or_default();
                [view.sizes, view.strides] =
                    [&view.sizes, &view.strides].map(|list| order.iter().map(|&dim| list[dim]).collect());
            }
            "collapse_shape" => {
                // A dimension of size 1 may have any stride, so the innermost other one gives the group's.
                let merge = |group: Vec<usize>| {
                    group[1..].iter().fold((view.sizes[group[0]], view.strides[group[0]]), |(size, stride), &dim| {
                        let is_unit = self.b.icmp_int(IntPredicate::Eq, view.sizes[dim], 1);
                        (self.times(size, view.sizes[dim]), self.b.select(is_unit, stride, view.strides[dim]))
                    })
                };
                (view.sizes, view.strides) = reassociation(op).into_iter().map(merge).unzip();
            }
            "expand_shape" => {
                view.sizes = self.mixed(op.mixed("output_shape", "static_output_shape"));
                let mut strides = vec![self.index(1); view.sizes.len()];
                for (group, mut stride) in reassociation(op).into_iter().zip(view.strides) {
                    for dim in group.into_iter().rev() {
                        (strides[dim], stride) = (stride, self.times(stride, view.sizes[dim]));
                    }
                }
                view.strides = strides;
            }
            "view" => {
                (view.aligned, view.sizes) =
                    (self.address(&view, &[self.get(op, "shift")], Flags::empty()), self.sizes(op));
                view.strides = self.contiguous(&view.sizes, 1).0;
            }
            "reshape" if op.result_type().is_ranked() => {
                let shape = self.view(op.operand("shape"));
                let size = |dim| {
                    let address = self.address(&shape, &[self.index(dim)], Flags::empty());
                    let stored = self.load(op.ty("shape").element(), address)[0];
                    self.b.resize(Opcode::SExt, stored, Type::I64)
                };
                view.sizes = (0..op.result_type().rank() as i64).map(size).collect();
                view.strides = self.contiguous(&view.sizes, 1).0;
            }
            _ => return not_lowered(op),
        }
        Ok(view.parts())
    }

    /// Frees each buffer whose condition holds, once, unless it is retained.
    fn conditional_frees(&mut self, op: OpRef) -> Result<Parts> {
        let [freed, retained] = ["memrefs", "retained"]
            .map(|group| op.group(group).iter().map(|&memref| self.view(memref).allocated).collect::<Vec<_>>());
        let entries: Vec<(Value, Value)> = freed.into_iter().zip(self.all(op.group("conditions"))).collect();
        let any_is = |this: &mut Self, pointer: Value, others: &[(Value, Value)]| {
            others.iter().fold(this.b.module.zero(Type::I1), |found, &(other, counts)| {
                let is_same = this.b.icmp(IntPredicate::Eq, pointer, other);
                let matches = this.b.and(is_same, counts);
                this.b.or(found, matches)
            })
        };
        let mut spared: Vec<_> = retained.iter().map(|&pointer| (pointer, self.b.module.int(Type::I1, 1))).collect();
        for &(pointer, condition) in &entries {
            let (is_spared, null) = (any_is(self, pointer, &spared), self.b.module.zero(Type::PTR));
            let wanted = self.b.select(condition, pointer, null);
            let freed = self.b.select(is_spared, null, wanted);
            self.call("free", Type::VOID, &[freed]);
            spared.push((pointer, condition));
        }
        Ok(retained.into_iter().map(|pointer| any_is(self, pointer, &entries)).collect())
    }
}

/// The dimensions that a subview keeps. Which ones of size 1 go makes no difference to any address.
fn subview_dims(op: OpRef) -> Vec<usize> {
    let kept = kept_dims(&op.ints("static_sizes"), op.result_type().shape()).unwrap_or_default();
    (0..kept.len()).filter(|&dim| kept[dim]).collect()
}

/// Whether what is allocated on the stack in the op's body ends with the body. Upstream lets a loop hand it on.
fn is_stack_scope(op: OpRef) -> bool {
    let carries_memory =
        || op.result_types().iter().any(|ty| !ty.is_int_or_index() && !ty.is_float() && !ty.is_vector());
    op.mnemonic() == "alloca_scope" || op.is(mlir::Traits::LOOP) && op.mnemonic() != "while" && !carries_memory()
}

/// Whether an `alloca` has a fixed size and runs at most once in its scope.
fn needs_one_slot(alloca: OpRef) -> bool {
    let may_repeat =
        |op: OpRef| op.is(mlir::Traits::LOOP) || (0..op.data().regions.len()).any(|region| op.blocks(region).len() > 1);
    let holder = alloca.ancestors().find(|&op| is_stack_scope(op) || may_repeat(op));
    alloca.result_type().is_memref() && alloca.result_type().is_static() && holder.is_none_or(is_stack_scope)
}

pub(super) fn must_restore_stack(op: OpRef) -> bool {
    let mut grows = op.mnemonic() == "alloca_scope";
    if !grows && is_stack_scope(op) {
        op.walk(&mut |inner| grows |= inner.mnemonic() == "alloca" && !needs_one_slot(inner));
    }
    grows
}
