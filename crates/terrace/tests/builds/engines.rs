//! Under the programs that cache and distribute compiles. Each server is the test's own, on the loopback address.

use crate::{Project, cargo, cc};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::time::Duration;

struct Server(Child, u16);

impl Server {
    /// Runs `script` with a free port in `$PORT`, and waits until it listens there.
    fn start(project: &Project, script: &str) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut server =
            Self(project.shell(script).env("PORT", port.to_string()).stdout(Stdio::null()).spawn().unwrap(), port);
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(server.0.try_wait().unwrap().is_none(), "{script} has ended");
            std::thread::sleep(Duration::from_millis(20));
        }
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // On this signal, distccd ends its workers too.
        let _ = std::process::Command::new("sh").args(["-c", &format!("kill {}", self.0.id())]).status();
        let _ = self.0.wait();
    }
}

#[test]
fn ccache_keeps_objects() {
    let project = cc::program();
    project.run("ln -s $(command -v terrace) terrace-cc");
    for compiler in ["terrace cc", "./terrace-cc"] {
        let build = format!(
            "ccache {compiler} -O2 -MD -c square.c; mv square.o first.o; ccache {compiler} -O2 -MD -c square.c"
        );
        project.expect(
            &format!("ccache -z; {build}; cmp first.o square.o; ccache --print-stats"),
            &["direct_cache_hit\t1", "\ncache_miss\t1"],
        );
        assert!(project.is_by_terrace("square.o"));
    }
    project.expect(
        "for round in 1 2; do ccache terrace c++ -c throw.cpp; done; ccache --print-stats",
        &["direct_cache_hit\t2"],
    );
}

#[test]
fn distcc_compiles_on_a_server() {
    let project = cc::program();
    // Started by root, the server becomes another user, who must be able to run the compiler.
    project.run("chmod 755 .; mkdir bin; cp $(command -v terrace) bin; echo $PWD/bin/terrace > allowed; touch log; chmod 666 log");
    let options = "--daemon --no-detach --listen 127.0.0.1 --allow 127.0.0.1 --jobs 2 --log-file $PWD/log";
    let server = Server::start(&project, &format!("DISTCC_CMDLIST=$PWD/allowed exec distccd {options} --port $PORT"));
    let settings = format!("mkdir home; export DISTCC_HOSTS=127.0.0.1:{} DISTCC_FALLBACK=0", server.1);
    let compiles =
        "for file in main square; do distcc terrace cc -O2 -g -c $file.c; done; distcc terrace c++ -c throw.cpp";
    let script = format!("{settings}; {compiles}; terrace cc main.o square.o three.S; ./a.out");
    assert_eq!(project.run(&script), cc::OUTPUT);
    assert!(project.is_by_terrace("square.o") && project.is_by_terrace("throw.o"));
    assert!(project.run("cat log").matches("COMPILE_OK").count() >= 2);
}

#[test]
fn sccache_keeps_libraries_apart_from_llvms() {
    let project = cargo::workspace();
    let server =
        Server::start(&project, "SCCACHE_SERVER_PORT=$PORT SCCACHE_START_SERVER=1 SCCACHE_NO_DAEMON=1 exec sccache");
    let settings = format!("export SCCACHE_SERVER_PORT={} RUSTC_WRAPPER=sccache", server.1);
    for (cargo, hits) in [("cargo", 0), ("cargo terrace", 0), ("cargo terrace", 2), ("cargo", 2)] {
        let script = format!("{settings}; rm -rf target; sccache -z > /dev/null; {cargo} run --release; sccache -s");
        let report = project.run(&script);
        let counted = report.lines().find_map(|line| line.strip_prefix("Cache hits")?.trim().parse().ok());
        assert!(counted == Some(hits) && report.contains("caught true"), "{cargo}: {report}");
        assert_eq!(project.is_by_terrace("target/release/deps/libparts-*.rlib"), cargo != "cargo");
    }
}
