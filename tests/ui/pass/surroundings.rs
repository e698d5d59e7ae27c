//! The generated code depends on nothing in the user's scope, and disturbs nothing in it.
#![deny(warnings)]
#![allow(dead_code)]

mod facade {
    pub use elect_runtime as renamed;
}

mod without_prelude {
    #![no_implicit_prelude]

    #[::elect_runtime::single_node(key = "a:{id}", ttl = 1, sticky)]
    pub async fn job(id: u8) {}
}

#[allow(non_upper_case_globals)]
mod with_our_names_taken {
    pub struct Job;
    pub struct Duration;
    pub struct Option;
    pub struct Some;
    pub struct Box;
    pub mod core {}
    pub mod elect_runtime {}
    pub const job: u8 = 0;
    pub const elector: u8 = 0;
    pub const returns: u8 = 0;

    #[::elect_runtime::single_node(key = "b", ttl = 1, on_lease_lost = "finish")]
    pub async fn run() {}
}

#[facade::renamed::single_node(key = "c", crate = facade::renamed)]
async fn renamed_crate() {}

macro_rules! library_macro {
    ($runtime:path) => {
        #[elect_runtime::single_node(key = "d", crate = $runtime)]
        async fn from_a_library_macro() {}
    };
}
library_macro!(crate::facade::renamed);

#[elect_runtime::single_node(key = "e")]
async fn inner_attribute() {
    #![allow(unused_variables)]
    let unused = 1;
}

#[elect_runtime::single_node(key = "f")]
async unsafe fn unsafe_function(pointer: &u8) -> Option<u8> {
    Some(unsafe { std::ptr::read(pointer) })
}

fn main() {}
