"""Stands in for jaxtyping in an export, where its names serve only as annotations."""


class Shaped:
    def __class_getitem__(cls, shape: object) -> type:
        return cls


Array = Bool = Float = Int = UInt64 = Shaped
