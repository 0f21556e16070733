// Package mapped remembers what is mapped at the start of a reserved range of addresses. The driver unmaps only what was
// mapped as one, so each piece is kept.
package mapped

// Ranges is the pieces so far. Its owner guards it.
type Ranges struct {
	Granularity uint64
	pieces      []Piece
}

// Piece is one mapping, in bytes from the start of the range.
type Piece struct{ Offset, Size uint64 }

// RoundUp rounds a size up to the granularity.
func (r *Ranges) RoundUp(size uint64) uint64 {
	return (size + r.Granularity - 1) / r.Granularity * r.Granularity
}

// Grow calls mapPiece for what is missing of the first size bytes, if anything is. If that fails, nothing has changed.
func (r *Ranges) Grow(size uint64, mapPiece func(Piece) error) error {
	var end uint64
	if n := len(r.pieces); n > 0 {
		end = r.pieces[n-1].Offset + r.pieces[n-1].Size
	}
	if size <= end {
		return nil
	}
	piece := Piece{end, r.RoundUp(size) - end}
	if err := mapPiece(piece); err != nil {
		return err
	}
	r.pieces = append(r.pieces, piece)
	return nil
}

// Pieces returns what has been mapped, in order.
func (r *Ranges) Pieces() []Piece { return r.pieces }
