package shapes

const Sides = 4

type Square struct{ Side int32 }

func (s Square) Perimeter() int32 { return Sides * s.Side }

func Unused() {}

func (s *Square) Grow() { s.Side++ }
