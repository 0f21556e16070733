package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

type sale struct{ shop, quantity, cents int32 }

var header = []string{"shop", "quantity", "cents"}

func readSales(content []byte) (sales []sale, err error) {
	rows := csv.NewReader(bytes.NewReader(content))
	rows.TrimLeadingSpace = true
	if first, _ := rows.Read(); !slices.Equal(first, header) {
		return nil, fmt.Errorf("the file must start with the line %q", strings.Join(header, ","))
	}
	for {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return sales, nil
		} else if err != nil {
			return nil, err
		}
		var s sale
		for i, field := range []*int32{&s.shop, &s.quantity, &s.cents} {
			n, err := strconv.ParseInt(strings.TrimSpace(row[i]), 10, 32)
			if err != nil {
				line, _ := rows.FieldPos(i)
				return nil, fmt.Errorf("line %d: the %s is %q, which is no whole number of 32 bits", line, header[i], row[i])
			}
			*field = int32(n)
		}
		sales = append(sales, s)
	}
}
