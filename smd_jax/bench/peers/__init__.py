"""The same work in other libraries. Import a module only once its library is known to be there."""
