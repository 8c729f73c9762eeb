//! The bridge to the libraries of this process: calls of their functions, and their calls of the program's.

mod abi;
mod buffers;

use crate::calls::Argument;
use crate::memory::Byte;
use crate::{Datum, Interpreter, Run, Stop, access, unsupported};
use abi::{Machine, Place, Places};
use std::cell::Cell;
use terrace_ir::{Align, Attr, AttrPlace, GlobalId, Module, Type};
use terrace_support::HashMap;

/// Finds the address of a function or variable that the module only declares.
pub type Resolver = Box<dyn FnMut(&str) -> Option<usize>>;

pub(crate) struct Host {
    resolver: Resolver,
    /// Each name's address, and what a function of that name does with its arguments.
    symbols: HashMap<Box<[u8]>, Option<(usize, &'static str)>>,
    /// Where the stub of global 0 is. They are never unmapped, since the C library may hold their addresses.
    stubs: usize,
    /// What ended a callback. It waits for the native caller to return.
    pending: Option<Stop>,
    callback_depth: usize,
}

/// Each nested callback takes some of the native stack.
const MAX_CALLBACK_DEPTH: usize = 200;

thread_local! {
    /// The interpreter that waits for a native function on this thread.
    static WAITING: Cell<*mut ()> = const { Cell::new(std::ptr::null_mut()) };
}

impl Host {
    pub fn new(module: &Module, resolver: Resolver) -> Run<Self> {
        let triple = module.str(module.triple);
        if !cfg!(all(target_arch = "x86_64", unix))
            || !triple.starts_with(b"x86_64")
            || module.scalar_bits(Type::PTR) != 64
        {
            return unsupported("calling libraries for any target but x86-64");
        }
        let code: Vec<u8> = (0..=module.global_count() as u32).flat_map(abi::stub).collect();
        // SAFETY: a new anonymous mapping overlaps nothing, and has room for the code.
        let stubs = unsafe {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let start = libc::mmap(std::ptr::null_mut(), code.len(), libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
            if start == libc::MAP_FAILED {
                return unsupported("so little memory");
            }
            start.cast::<u8>().copy_from_nonoverlapping(code.as_ptr(), code.len());
            libc::mprotect(start, code.len(), libc::PROT_READ | libc::PROT_EXEC);
            start as usize
        };
        Ok(Self { resolver, symbols: HashMap::default(), stubs, pending: None, callback_depth: 0 })
    }

    pub fn address_of(&mut self, name: &[u8]) -> Option<usize> {
        self.symbol(name).map(|symbol| symbol.0)
    }

    fn symbol(&mut self, name: &[u8]) -> Option<(usize, &'static str)> {
        if let Some(&known) = self.symbols.get(name) {
            return known;
        }
        // A leading byte 1 only says that the name is not to be mangled.
        let address = (self.resolver)(&String::from_utf8_lossy(name.strip_prefix(b"\x01").unwrap_or(name)));
        *self.symbols.entry(name.into()).or_insert(address.map(|address| (address, buffers::roles_of(name))))
    }

    pub fn stub_of(&self, function: GlobalId) -> u64 {
        (self.stubs + function.0 as usize * abi::STUB_SIZE) as u64
    }
}

/// A callback on another thread, or a signal between native calls, finds no interpreter and does nothing.
unsafe extern "C" fn on_callback(machine: &mut Machine, function: u32) {
    let waiting = WAITING.replace(std::ptr::null_mut());
    // SAFETY: the interpreter is in `call_native`, which does not touch it until the native function returns.
    let Some(interpreter) = (unsafe { waiting.cast::<Interpreter>().as_mut() }) else { return };
    if interpreter.host().pending.is_none() {
        interpreter.host().callback_depth += 1;
        interpreter.host().pending = interpreter.call_back(machine, GlobalId(function)).err();
        interpreter.host().callback_depth -= 1;
    }
    WAITING.set(waiting);
}

fn write(module: &Module, ty: Type, value: &Datum, target: &mut [u8]) {
    target.iter_mut().zip(access::bytes_of(module, ty, value)).for_each(|(target, byte)| *target = byte.value);
}

impl Interpreter<'_> {
    fn host(&mut self) -> &mut Host {
        self.host.as_mut().expect("only a hosted program meets native code")
    }

    /// The value in some bytes of a register or of the native stack.
    fn received(&self, ty: Type, bytes: &[u8]) -> Datum {
        match self.value_of_bytes(ty, &bytes[..self.module.store_size(ty) as usize]) {
            Datum::Pointer(pointer) => Datum::Pointer(self.memory.pointer_to(pointer.address)),
            other => other,
        }
    }

    pub(crate) fn call_by_name(&mut self, name: &[u8], result: Type, args: &[Argument]) -> Run<Datum> {
        let Some((address, roles)) = self.host.as_mut().and_then(|host| host.symbol(name)) else {
            return unsupported(format!("the function `{}`, which nothing defines", name.escape_ascii()));
        };
        self.check_buffers(roles, args)?;
        self.call_native(address, result, args)
    }

    /// Calls native code through a pointer that a library has given out.
    pub(crate) fn call_by_address(&mut self, address: u64, result: Type, args: &[Argument]) -> Run<Datum> {
        self.check_buffers("", args)?;
        self.call_native(address as usize, result, args)
    }

    fn call_native(&mut self, address: usize, result: Type, args: &[Argument]) -> Run<Datum> {
        let (module, mut machine, mut places, mut stack) =
            (self.module, Machine::default(), Places::default(), Vec::new());
        let unusual = || Stop::Unsupported("a native function with a type that C does not have".into());
        for arg in args {
            if let Some((ty, align)) = arg.copied {
                let bytes =
                    self.memory.read(arg.value.pointer("a `byval` argument")?, module.alloc_size(ty), Align::ONE)?;
                stack.resize(places.in_memory(module.alloc_size(ty), align.bytes()), 0);
                stack.extend(bytes.iter().map(|byte| byte.value));
                continue;
            }
            let (ty, value) = match &arg.value {
                Datum::Bits(bits) if arg.ty.is_int() && bits.bits() < 64 => {
                    (Type::I64, Datum::Bits(if arg.is_signed { bits.sext(64) } else { bits.zext(64) }))
                }
                value => (arg.ty, value.clone()),
            };
            let place = places.argument(module, ty).ok_or_else(unusual)?;
            stack.resize(places.stack, 0);
            let target = if let Place::Stack(offset) = place {
                &mut stack[offset..]
            } else {
                machine.register(place).ok_or_else(unusual)?
            };
            write(module, ty, &value, target);
        }
        let results = Places::of_result(module, result).ok_or_else(unusual)?;
        stack.resize(places.stack.next_multiple_of(16), 0);
        (machine.stack, machine.stack_size, machine.uses_x87) =
            (stack.as_ptr() as usize, stack.len(), (result == Type::X86_FP80).into());
        let outer = WAITING.replace(std::ptr::from_mut(self).cast());
        // SAFETY: whoever made the interpreter vouches for the program, and so for the types that it calls with.
        unsafe {
            abi::call(&mut machine, address);
        }
        WAITING.set(outer);
        self.host().pending.take().map_or(Ok(()), Err)?;
        let part = |&(ty, place): &(Type, Place)| Some(self.received(ty, machine.register(place)?));
        let mut parts: Vec<_> = results.iter().filter_map(part).collect();
        Ok(if result.is_struct() || parts.is_empty() { Datum::Aggregate(parts) } else { parts.swap_remove(0) })
    }

    fn call_back(&mut self, machine: &mut Machine, function: GlobalId) -> Run<()> {
        let (module, global, mut places) = (self.module, self.module.global(function), Places::default());
        let signature = module.function_type(global.value_type);
        let unusual = || Stop::Unsupported("a callback with a type that C does not have, or nested so deep".into());
        let results = Places::of_result(module, signature.result)
            .filter(|_| self.host().callback_depth <= MAX_CALLBACK_DEPTH)
            .ok_or_else(unusual)?;
        let mut args = Vec::new();
        for (index, &ty) in signature.params.iter().enumerate() {
            let value = match module.attrs(global.attrs, AttrPlace::Param(index)).ty(Attr::ByVal) {
                Some(copied) => {
                    let offset = places.in_memory(module.alloc_size(copied), module.abi_align(copied).bytes());
                    Datum::Pointer(self.memory.pointer_to((machine.stack + offset) as u64))
                }
                None => match places.argument(module, ty).ok_or_else(unusual)? {
                    Place::Stack(offset) => {
                        let bytes = self.memory.read(
                            self.memory.pointer_to((machine.stack + offset) as u64),
                            module.store_size(ty),
                            Align::ONE,
                        )?;
                        self.received(ty, &bytes.iter().map(|byte: &Byte| byte.value).collect::<Vec<_>>())
                    }
                    place => self.received(ty, machine.register(place).ok_or_else(unusual)?),
                },
            };
            args.push(Argument::new(value, ty));
        }
        let result = self.call_nested(function, args)?;
        machine.uses_x87 = (signature.result == Type::X86_FP80).into();
        for (index, (ty, place)) in results.into_iter().enumerate() {
            let (part, register) = (
                if signature.result.is_struct() { result.lane(index) } else { &result },
                machine.register(place).ok_or_else(unusual)?,
            );
            register[..8].fill(0);
            write(module, ty, part, register);
        }
        Ok(())
    }
}
