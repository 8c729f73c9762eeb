//! The checked interface: handles know their owner, every step is verified, and a module is valid at all times.

mod body;
mod build;
mod handles;
mod jit;

pub use body::Body;
pub use handles::{Block, Signature, Type, Value};
pub use jit::{CFunction, CType, Jit};

use crate::opt::{self, Level};
use crate::{Artifact, DEFAULT_TRIPLE, Diagnostic, PassTimer, Result, formats, ir};
use formats::checked;
use handles::Owner;

/// Functions and variables. It is always valid: a change that fails leaves it as it was.
///
/// ```
/// use terrace::{Level, Module};
///
/// let module = Module::parse("define i32 @double(i32 %x) {\n  %y = add i32 %x, %x\n  ret i32 %y\n}")?;
/// let object = std::thread::spawn(|| module.emit_object(Level::O2)).join().unwrap()?;
/// assert!(object.starts_with(b"\x7FELF"));
/// # Ok::<(), terrace::Diagnostic>(())
/// ```
pub struct Module {
    ir: ir::Module,
    owner: Owner,
}

fn misuse<T>(message: impl Into<String>) -> Result<T> {
    Err(Diagnostic::invalid(message))
}

impl Default for Module {
    fn default() -> Self {
        Self::parse("").expect("an empty module is valid")
    }
}

/// Reading, writing and joining.
impl Module {
    /// An empty module for [`DEFAULT_TRIPLE`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads text or bitcode. A module that names no target is for [`DEFAULT_TRIPLE`].
    ///
    /// ```
    /// let error = terrace::Module::parse("define void @f() {\n  br label %nowhere\n}").err().unwrap();
    /// assert_eq!((error.position().unwrap().line, error.message()), (2, "`%nowhere` is not defined"));
    /// ```
    pub fn parse(source: impl Into<Vec<u8>>) -> Result<Self> {
        let options = formats::ReadOptions { default_triple: Some(DEFAULT_TRIPLE), ..Default::default() };
        let mut ir = formats::read(source.into(), options)?;
        ir.defined_functions().into_iter().try_for_each(|id| ir.with_body(id, |_| ()))?;
        ir.body_source = None;
        Ok(Self { ir, owner: Owner::new() })
    }

    /// Verifies a module that was made through the lower layers, such as by [`lower`](crate::lower).
    pub fn from_ir(ir: ir::Module) -> Result<Self> {
        ir::verify_module(&ir).map(|()| Self { ir, owner: Owner::new() })
    }

    pub fn into_ir(self) -> ir::Module {
        self.ir
    }

    /// Joins modules as a linker would. Their handles do not work in the result.
    pub fn link(modules: impl IntoIterator<Item = Self>) -> Result<Self> {
        let named = modules.into_iter().enumerate().map(|(index, module)| (format!("module {index}"), module.ir));
        Ok(Self { ir: crate::link(named.collect())?, owner: Owner::new() })
    }

    pub fn to_text(&self) -> Result<String> {
        // Whatever is not ASCII has been escaped.
        Ok(String::from_utf8_lossy(&formats::print_module(&self.ir)?).into_owned())
    }

    pub fn to_bitcode(&self) -> Result<Vec<u8>> {
        formats::write_bitcode(&self.ir)
    }
}

/// Types and constants.
impl Module {
    fn raw_type(&self, ty: Type) -> Result<ir::Type> {
        self.owner.check(ty.owner, "type belongs to another module").map(|()| ty.raw)
    }

    fn raw_types(&self, types: &[Type]) -> Result<Vec<ir::Type>> {
        types.iter().map(|&ty| self.raw_type(ty)).collect()
    }

    fn raw_signature(&self, signature: &Signature) -> Result<ir::Type> {
        let (result, params) = (self.raw_type(signature.result)?, self.raw_types(&signature.params)?);
        checked::function_type(&self.ir, result, &params, signature.variadic)
    }

    fn raw_constant(&self, value: Value) -> Result<ir::Value> {
        self.owner.check(value.owner, "value is no constant of this module")?;
        match value.raw.as_global().is_some_and(|id| self.ir.global(id).removed) {
            true => misuse("a pass has removed this global"),
            false => Ok(value.raw),
        }
    }

    fn wrap_type(&self, raw: ir::Type) -> Type {
        let is_interned = raw.is_aggregate() || raw.is_function() || raw.is_target();
        Type { raw, owner: if is_interned { self.owner } else { Owner::ANY } }
    }

    fn wrap(&self, raw: impl Into<ir::Value>) -> Value {
        Value { raw: raw.into(), owner: self.owner }
    }

    pub fn array_type(&self, element: Type, count: u64) -> Result<Type> {
        Ok(self.wrap_type(checked::array_type(&self.ir, self.raw_type(element)?, count)?))
    }

    pub fn struct_type(&self, fields: &[Type]) -> Result<Type> {
        let definition =
            ir::StructType { fields: self.raw_types(fields)?.into(), packed: false, name: None, opaque: false };
        Ok(self.wrap_type(checked::struct_type(&self.ir, definition)?))
    }

    /// An integer, or a vector with it in each lane. `number` is truncated or sign-extended to the width.
    pub fn int(&self, ty: Type, number: i64) -> Result<Value> {
        match ty.raw.scalar().is_int() {
            true => Ok(self.wrap(self.ir.int(ty.raw, number))),
            false => misuse(format!("{ty} is no integer type")),
        }
    }

    /// The nearest float of this type, or a vector with it in each lane.
    pub fn float(&self, ty: Type, number: f64) -> Result<Value> {
        let (lane, double) = (ty.raw.scalar(), self.ir.float(ir::Type::F64, number.to_bits().into()));
        let cast = ir::Op::new(if lane.width() < 64 { ir::Opcode::FPTrunc } else { ir::Opcode::FPExt }, lane);
        let converted = match lane {
            ir::Type::F64 => Some(double),
            _ => lane.is_float().then(|| ir::fold::instruction(&self.ir, cast, &[double])).flatten(),
        };
        converted.map_or_else(
            || misuse(format!("cannot make a float of type {ty}")),
            |lane| Ok(self.wrap(self.ir.splat(ty.raw, lane))),
        )
    }

    /// Zero, null, or an aggregate of them.
    pub fn zero(&self, ty: Type) -> Result<Value> {
        Ok(self.wrap(checked::zero(&self.ir, self.raw_type(ty)?)?))
    }

    /// A struct, array or vector of constants.
    pub fn aggregate(&self, ty: Type, members: &[Value]) -> Result<Value> {
        let members = members.iter().map(|&member| self.raw_constant(member)).collect::<Result<Vec<_>>>()?;
        // Members are no deeper than their type, whose depth has a limit.
        Ok(self.wrap(checked::aggregate(&self.ir, self.raw_type(ty)?, &members)?))
    }
}

/// Globals.
impl Module {
    fn add(&mut self, name: &str, value_type: ir::Type, kind: ir::GlobalKind) -> Result<ir::GlobalId> {
        if name.contains('\0') || name.starts_with("llvm.") {
            return misuse("a name cannot hold a null byte or start with `llvm.`");
        }
        let earlier = self.ir.find_global(name.as_bytes()).filter(|&id| self.ir.global(id).removed);
        earlier.into_iter().for_each(|id| self.ir.rename_global(id, ir::Str::EMPTY));
        let mut global = ir::Global::new(self.ir.intern(name.as_bytes()), value_type, kind);
        global.linkage =
            if name.is_empty() && !global.is_declaration() { ir::Linkage::Private } else { global.linkage };
        let Some(id) = self.ir.try_add_global(global) else { return misuse(format!("the name `{name}` is taken")) };
        ir::verify_global(&self.ir, id).inspect_err(|_| self.ir.global_mut(id).removed = true)?;
        Ok(id)
    }

    /// The address of the function or variable with this name.
    pub fn find(&self, name: &str) -> Option<Value> {
        self.ir.find_global(name.as_bytes()).filter(|&id| !self.ir.global(id).removed).map(|id| self.wrap(id))
    }

    /// The functions that have bodies, in order.
    pub fn functions(&self) -> Vec<Value> {
        self.ir.defined_functions().into_iter().map(|id| self.wrap(id)).collect()
    }

    /// Adds a function without a body, or finds the one that has this name and signature.
    pub fn declare(&mut self, name: &str, signature: &Signature) -> Result<Value> {
        let ty = self.raw_signature(signature)?;
        match self.find(name) {
            Some(known) if known.raw.as_global().is_some_and(|id| self.ir.global(id).value_type == ty) => Ok(known),
            Some(_) => misuse(format!("`{name}` is declared with another type")),
            None => self.add(name, ty, ir::GlobalKind::Function(Default::default())).map(|id| self.wrap(id)),
        }
    }

    /// Declares a function, and lets `build` fill its body, from the entry block on. If that fails, the declaration stays.
    ///
    /// ```
    /// use terrace::{IntPredicate, Module, Signature, Type};
    ///
    /// let mut module = Module::new();
    /// module.define("least", &Signature::new(Type::I32, &[Type::I32; 2]), |body| {
    ///     let (x, y) = (body.param(0)?, body.param(1)?);
    ///     let is_less = body.icmp(IntPredicate::Slt, x, y)?;
    ///     let least = body.select(is_less, x, y)?;
    ///     body.ret(Some(least))
    /// })?;
    /// assert!(module.to_text()?.contains("icmp slt i32 %0, %1"));
    ///
    /// let unfinished = module.define("empty", &Signature::new(Type::VOID, &[]), |_| Ok(()));
    /// assert_eq!(unfinished.unwrap_err().message(), "in `@empty`: a block is empty");
    /// # Ok::<(), terrace::Diagnostic>(())
    /// ```
    pub fn define(
        &mut self,
        name: &str,
        signature: &Signature,
        build: impl FnOnce(&mut Body) -> Result<()>,
    ) -> Result<Value> {
        let function = self.declare(name, signature)?;
        let id = function.raw.as_global().expect("a function is a global");
        let global = self.ir.global(id);
        if !global.is_declaration() || name.starts_with("llvm.") {
            return misuse(format!("`{name}` is defined already"));
        }
        let empty = ir::Function::new(id, &self.ir.function_type(global.value_type).params);
        Body::change(self, empty, build)?;
        let global = self.ir.global_mut(id);
        (global.linkage, global.dll_storage) = (ir::Linkage::External, ir::DllStorage::Default);
        if let ir::GlobalKind::Function(info) = &mut global.kind {
            info.defined = true;
        }
        Ok(function)
    }

    /// Adds a variable, and returns its address. One with the empty name is private.
    pub fn variable(&mut self, name: &str, initializer: Value) -> Result<Value> {
        self.add_variable(name, self.raw_constant(initializer)?, false)
    }

    /// The address of a private constant that holds `text` and a null byte.
    pub fn c_string(&mut self, text: &str) -> Result<Value> {
        let bytes: Box<[u8]> = text.bytes().chain([0]).collect();
        self.add_variable("", self.ir.byte_array(bytes), true)
    }

    fn add_variable(&mut self, name: &str, initializer: ir::Value, constant: bool) -> Result<Value> {
        let variable = ir::Variable { initializer: Some(initializer), constant, ..Default::default() };
        self.add(name, self.ir.type_of(initializer), ir::GlobalKind::Variable(variable)).map(|id| self.wrap(id))
    }

    /// Hides a definition from other modules, which lets the optimizer change or remove it.
    pub fn make_internal(&mut self, global: Value) -> Result<()> {
        let id = self.raw_constant(global)?.as_global();
        let is_own = |global: &ir::Global| !global.is_declaration() && global.linkage != ir::Linkage::Appending;
        let Some(id) = id.filter(|&id| is_own(self.ir.global(id))) else {
            return misuse("only a definition can be internal");
        };
        let global = self.ir.global_mut(id);
        (global.linkage, global.visibility, global.dll_storage) =
            (ir::Linkage::Internal, ir::Visibility::Default, ir::DllStorage::Default);
        Ok(())
    }
}

/// Passes.
impl Module {
    /// Shows each instruction of each function to `visitor`.
    ///
    /// ```
    /// use terrace::ir::{Function, Inst, Visitor};
    ///
    /// struct Calls(usize);
    ///
    /// impl Visitor for Calls {
    ///     type Output = ();
    ///     fn visit_inst(&mut self, _: &Function, _: Inst) {}
    ///     fn visit_call(&mut self, _: &Function, _: Inst) {
    ///         self.0 += 1;
    ///     }
    /// }
    ///
    /// let mut calls = Calls(0);
    /// terrace::Module::parse("define void @f() {\n  call void @f()\n  ret void\n}")?.visit(&mut calls)?;
    /// assert_eq!(calls.0, 1);
    /// # Ok::<(), terrace::Diagnostic>(())
    /// ```
    pub fn visit(&mut self, visitor: &mut impl ir::Visitor) -> Result<()> {
        self.ir
            .defined_functions()
            .into_iter()
            .try_for_each(|id| self.copy_of(id).map(|body| visitor.visit_function(&body)))
    }

    /// Users' code gets a copy, so that neither its error nor its panic can cost the module a body.
    fn copy_of(&self, id: ir::GlobalId) -> Result<ir::Function> {
        self.ir.with_body(id, |body| body.clone())
    }

    /// Lets `change` read and change one function, which is then verified.
    pub fn edit<T>(&mut self, function: Value, change: impl FnOnce(&mut Body) -> Result<T>) -> Result<T> {
        let is_defined = |&id: &ir::GlobalId| self.ir.global(id).as_function().is_some_and(|info| info.defined);
        let Some(id) = self.raw_constant(function)?.as_global().filter(is_defined) else {
            return misuse("this is no function with a body");
        };
        Body::change(self, self.copy_of(id)?, change)
    }

    /// Runs a pass of your own on each function.
    ///
    /// ```
    /// use terrace::{Module, Opcode};
    ///
    /// let mut module = Module::parse("define i32 @f(i32 %x) {\n  %y = mul i32 %x, 2\n  ret i32 %y\n}")?;
    /// module.for_each_function(|body| {
    ///     for inst in body.instructions() {
    ///         if let (Opcode::Mul, &[x, factor]) = (body.opcode(inst)?, &body.operands(inst)?[..])
    ///             && body.as_int(factor) == Some(2)
    ///         {
    ///             body.move_before(inst)?;
    ///             let sum = body.binary(Opcode::Add, x, x)?;
    ///             body.replace(inst, sum)?;
    ///         }
    ///     }
    ///     Ok(())
    /// })?;
    /// assert!(module.to_text()?.contains("add i32 %x, %x"));
    /// # Ok::<(), terrace::Diagnostic>(())
    /// ```
    pub fn for_each_function(&mut self, mut pass: impl FnMut(&mut Body) -> Result<()>) -> Result<()> {
        self.functions().into_iter().try_for_each(|function| self.edit(function, &mut pass))
    }

    /// Runs the passes of a level.
    pub fn optimize(&mut self, level: Level) -> Result<()> {
        self.run(opt::Pipeline::Level(level))
    }

    /// Runs a pipeline in the syntax of `-passes=`.
    ///
    /// ```
    /// let mut module = terrace::Module::parse("define i8 @f() {\n  %x = add i8 1, 2\n  ret i8 %x\n}")?;
    /// module.run_passes("function(instcombine),globaldce")?;
    /// assert!(module.to_text()?.contains("ret i8 3"));
    /// assert!(module.run_passes("instcombin").unwrap_err().message().contains("the nearest is `instcombine`"));
    /// # Ok::<(), terrace::Diagnostic>(())
    /// ```
    pub fn run_passes(&mut self, pipeline: &str) -> Result<()> {
        self.run(opt::Pipeline::Named(&opt::parse_passes(pipeline, &opt::pass_names())?))
    }

    fn run(&mut self, pipeline: opt::Pipeline) -> Result<()> {
        crate::optimize(&mut self.ir, &opt::Options::new(pipeline, &PassTimer::default()))
    }
}

/// Code.
impl Module {
    /// Makes the functions so far for a processor such as `x86-64-v3`, or with `native` for this machine's.
    pub fn set_cpu(&mut self, name: &str) -> Result<()> {
        crate::set_cpu(&mut self.ir, name)
    }

    /// Optimizes the module and makes a position-independent object file of it.
    pub fn emit_object(self, level: Level) -> Result<Vec<u8>> {
        self.emit(level, Artifact::Object)
    }

    /// Like [`emit_object`](Self::emit_object), as text for GNU `as`.
    pub fn emit_assembly(self, level: Level) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.emit(level, Artifact::Assembly)?).into_owned())
    }

    fn emit(mut self, level: Level, artifact: Artifact) -> Result<Vec<u8>> {
        crate::compile(
            &mut self.ir,
            &opt::Options::new(opt::Pipeline::Level(level), &PassTimer::default()),
            level,
            artifact,
        )
    }
}
