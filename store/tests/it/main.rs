//! The stores, driven through their public interface.

#![cfg(test)]

mod audit;
mod contract;
mod crash;
mod damage;
mod files;
mod format_1;
mod full_disk;
mod journal;
#[cfg(feature = "guard")]
mod ledger;
#[cfg(feature = "postgres")]
mod postgres;
mod support;
