/* Stands in for the standard header, of which declarations need nothing. */
