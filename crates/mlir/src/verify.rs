//! Checks a module: each op against its signature, then blocks, dominance, symbols and each op's own verifier.

use crate::parse::Findings;
use crate::signature::Rule;
use crate::*;
use terrace_support::{HashMap, IdVec, Result};

pub fn verify(module: &Module) -> Result<()> {
    verify_into(module, &mut Findings::default())
}

pub(crate) fn verify_into(module: &Module, findings: &mut Findings) -> Result<()> {
    for op in module.all_ops() {
        if let Err(problem) = check_signature(module.op(op)) {
            findings.report(module.op(op).invalid(problem))?;
        }
    }
    // The other checks look at an op's neighbours, and rely on their signatures.
    findings.errors.pop().map_or(Ok(()), Err)?;
    let visible = IdVec::filled(0, module.values.len());
    let mut verifier = Verifier { module, visible, isolation: 1, symbols: Vec::new(), findings };
    verifier.operation(module.op(module.root))
}

fn check_counts(op: OpRef) -> Check {
    let (data, signature) = (op.data(), op.def().signature());
    let totals = [data.operands.len(), data.results.len(), data.regions.len(), data.successors.len()];
    for ((total, what), [single, variable]) in
        totals.into_iter().zip(["operands", "results", "regions", "successors"]).zip(signature.counts)
    {
        if signature.segmented && what == "operands" {
            let sizes: &[i64] =
                if let Some(AttrKind::DenseArray(_, sizes)) = op.attr(SEGMENTS).map(Attr::kind) { sizes } else { &[] };
            let fits =
                sizes.len() == single + variable && sizes.iter().all(|&size| size >= 0) && sum(sizes) == total as i64;
            ensure!(fits, "needs `{SEGMENTS}` to divide its {total} operands into {} groups", single + variable);
        } else if variable == 0 {
            ensure!(total == single, "has {total} {what}, but needs {single}");
        } else {
            ensure!(
                total >= single && (total - single) % variable == 0,
                "has {total} {what}, but needs at least {single}"
            );
        }
    }
    Ok(())
}

fn check_signature(op: OpRef) -> Check {
    check_counts(op)?;
    let (module, fields) = (op.module, &op.def().signature().fields);
    for field in fields {
        let name = field.name;
        if field.role != Role::Attribute {
            let count = op.range(field).len();
            ensure!(
                count == 1 || field.count == Count::Any || count == 0 && field.count == Count::Optional,
                "has {count} of `{name}`, but needs one"
            );
        } else if let Some(attr) = op.attr(name) {
            match field.rule {
                Rule::Attribute((_, what, test)) => {
                    ensure!(test(attr), "needs `{name}` to be {what}, not `{attr}`");
                }
                Rule::Enum(cases) => {
                    let fits = match attr.kind() {
                        AttrKind::Enum(own, _) => own.form == cases.form,
                        _ => matches!(cases.form, EnumForm::Integer(_)) && cases.keyword(attr).is_some(),
                    };
                    ensure!(fits, "needs `{name}` to be one of {}, not `{attr}`", cases.cases.replace(' ', ", "));
                }
                _ => {}
            }
        } else {
            ensure!(field.count != Count::One, "needs the attribute `{name}`");
        }
    }
    for field in fields {
        let name = field.name;
        if let Rule::Blocks(least, most) = field.rule {
            ensure!(
                op.range(field).all(|region| (least..=most).contains(&op.blocks(region).len())),
                "needs one block in `{name}`"
            );
        }
        if !matches!(field.role, Role::Operand | Role::Result) {
            continue;
        }
        for (position, value) in op.values(field).into_iter().enumerate() {
            let ty = module.ty(value);
            let expected = match field.rule {
                Rule::Class((_, what, test)) => {
                    ensure!(test(ty), "needs `{name}` to be {what}, not `{ty}`");
                    continue;
                }
                Rule::Exactly(expected) => Some(expected),
                Rule::Derived(source, derive) => match &fields[source] {
                    Field { role: Role::Attribute, name, .. } => op.attr(name).and_then(Attr::ty),
                    source => {
                        let values = op.values(source);
                        let is_pairwise = source.count == Count::Any;
                        ensure!(
                            !is_pairwise || values.len() == op.range(field).len(),
                            "needs as many of `{name}` as of `{}`",
                            source.name
                        );
                        values.get(if is_pairwise { position } else { 0 }).map(|&value| derive(module.ty(value)))
                    }
                },
                _ => None,
            };
            // Tensors may differ in what they know of their shape.
            let fits = |expected: Type| {
                expected == ty
                    || ty.is_tensor()
                        && op.is(Traits::ELEMENTWISE)
                        && ty.element() == expected.element()
                        && ty.may_have_shape_of(expected)
            };
            ensure!(expected.is_none_or(fits), "needs `{name}` to be of type `{}`, not `{ty}`", expected.unwrap_or(ty));
        }
    }
    Ok(())
}

fn check_placement(op: OpRef) -> Check {
    let (module, spec) = (op.module, op.def().spec);
    if !spec.parents.is_empty() {
        let fits = op.parent().is_some_and(|parent| spec.parents.split(' ').any(|name| name == parent.name()));
        ensure!(fits, "must be directly inside `{}`", spec.parents.replace(' ', "` or `"));
    }
    if op.is(Traits::TERMINATOR) || !op.data().successors.is_empty() {
        ensure!(module.blocks[op.data().parent].ops.last() == Some(&op.id), "must be the last op of its block");
    }
    for block in op.all_blocks().filter(|_| !op.is(Traits::GRAPH)) {
        let last = module.terminator(block);
        let is_free = op.is(Traits::UNKNOWN) && module.regions[module.blocks[block].parent].blocks.len() == 1;
        let ends = |last: OpRef| last.is(Traits::TERMINATOR) || last.is(Traits::UNKNOWN);
        ensure!(is_free || last.is_some_and(ends), "has a block that does not end with a terminator");
        ensure!(
            spec.terminator.is_empty() || last.is_some_and(|last| last.name() == spec.terminator),
            "needs its blocks to end with `{}`",
            spec.terminator
        );
    }
    if op.is(Traits::ELEMENTWISE) {
        let shaped =
            op.operands().iter().chain(&op.results()).map(|&value| module.ty(value)).find(|ty| ty.shaped().is_some());
        if let Some(first) = shaped {
            let agrees = |ty: &Type| {
                ty.is_vector() == first.is_vector()
                    && ty.may_have_shape_of(first)
                    && (!ty.is_vector() || ty.dims() == first.dims())
            };
            let (operands, results) = (op.operand_types(), op.result_types());
            let mut shaped = operands.iter().filter(|ty| ty.shaped().is_some()).peekable();
            ensure!(
                shaped.peek().is_some() && shaped.chain(&results).all(agrees),
                "needs its operands and results to have one shape"
            );
        }
    }
    Ok(())
}

fn check_successors(op: OpRef) -> Check {
    let module = op.module;
    for (position, &successor) in op.data().successors.iter().enumerate() {
        ensure!(
            module.regions[module.blocks[successor].parent].blocks[0] != successor,
            "cannot go to the first block of a region"
        );
        if op.def().spec.branches.is_some() {
            let (given, expected) =
                (module.types(op.successor_operands(position)), module.types(&module.blocks[successor].args));
            ensure!(given == expected, "passes {given:?} to a block that takes {expected:?}");
        }
    }
    Ok(())
}

struct Verifier<'a> {
    module: &'a Module,
    /// For each value that may be used here, the `isolation` at its definition; otherwise 0.
    visible: IdVec<Value, u32>,
    /// One more than the number of isolated ops around this place.
    isolation: u32,
    symbols: Vec<HashMap<&'static str, Op>>,
    findings: &'a mut Findings,
}

impl Verifier<'_> {
    fn operation(&mut self, op: OpRef) -> Result<()> {
        if let Err(problem) = self.check(op) {
            // The checks of the ops inside rely on this one.
            return self.findings.report(op.invalid(problem));
        }
        if op.data().regions.is_empty() {
            return Ok(());
        }
        if op.is(Traits::SYMBOL_TABLE) {
            let mut table = HashMap::default();
            for symbol in op.body(0).filter(|inner| inner.has("sym_name")) {
                if table.insert(symbol.text("sym_name"), symbol.id).is_some() {
                    let name = symbol.text("sym_name");
                    self.findings.report(symbol.invalid(format_args!("defines `@{name}` a second time")))?;
                }
            }
            self.symbols.push(table);
        }
        self.isolation += u32::from(op.is(Traits::ISOLATED));
        for region in 0..op.data().regions.len() {
            self.region(op, op.blocks(region))?;
        }
        self.isolation -= u32::from(op.is(Traits::ISOLATED));
        self.symbols.pop_if(|_| op.is(Traits::SYMBOL_TABLE));
        Ok(())
    }

    fn check(&self, op: OpRef) -> Check {
        for (position, &value) in op.operands().iter().enumerate() {
            ensure!(self.visible[value] != 0, "uses its operand {position} where its definition does not dominate");
            ensure!(self.visible[value] == self.isolation, "uses its operand {position} from outside an isolated op");
        }
        check_placement(op)?;
        let spec = op.def().spec;
        spec.verify.map_or(Ok(()), |verify| verify(op))?;
        if let Some((attribute, check)) = spec.symbol_use.filter(|symbol_use| op.has(symbol_use.0)) {
            let symbol = self.symbols.last().and_then(|table| table.get(op.text(attribute)));
            check(
                op,
                self.module
                    .op(*symbol.ok_or_else(|| format!("refers to `@{}`, which is not defined", op.text(attribute)))?),
            )?;
        }
        check_successors(op)
    }

    fn set_visibility(&mut self, block: Block, isolation: u32) {
        let BlockData { args, ops, .. } = &self.module.blocks[block];
        let results = ops.iter().flat_map(|&op| self.module.ops[op].results.clone().map(Value));
        results.chain(args.iter().copied()).for_each(|value| self.visible[value] = isolation);
    }

    fn block(&mut self, block: Block) -> Result<()> {
        let BlockData { args, ops, .. } = &self.module.blocks[block];
        args.iter().for_each(|&arg| self.visible[arg] = self.isolation);
        for &op in ops {
            self.operation(self.module.op(op))?;
            self.module.ops[op].results.clone().for_each(|result| self.visible[Value(result)] = self.isolation);
        }
        Ok(())
    }

    fn region(&mut self, owner: OpRef, blocks: &[Block]) -> Result<()> {
        let is_ordered = !owner.is(Traits::GRAPH) && (!owner.is(Traits::UNKNOWN) || blocks.len() > 1);
        let order = if is_ordered { dominance_order(self.module, blocks) } else { Vec::new() };
        let mut path: Vec<Block> = Vec::new();
        for &(block, depth) in &order {
            path.split_off(depth).into_iter().for_each(|left| self.set_visibility(left, 0));
            self.block(block)?;
            path.push(block);
        }
        if order.len() < blocks.len() {
            // In a graph, and where control never comes, any value of the region may be used.
            let checked: terrace_support::HashSet<Block> = order.iter().map(|entry| entry.0).collect();
            blocks.iter().for_each(|&block| self.set_visibility(block, self.isolation));
            blocks.iter().filter(|block| !checked.contains(block)).try_for_each(|&block| self.block(block))?;
        }
        blocks.iter().for_each(|&block| self.set_visibility(block, 0));
        Ok(())
    }
}
