//! The layouts that the injector and the payload share.
